"""Read what a task was assigned: slices of files, or partitions of an earlier stage."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import decode, encode
from mapreduce.engine.columnar.pairs import pairs_of, read_frames
from mapreduce.engine.outputs import format_errors
from mapreduce.engine.task import Task
from mapreduce.formats import BadRecordError, InputFormat, Piece, Source
from mapreduce.formats.base import PIECE_BYTES
from mapreduce.protocol import Partition, Position, Slice

PROBES = 16
PROBE_BYTES = 16 << 10


def read_split(task: Task, scans: list[Pairs], sampling: bool = False) -> Iterator[Piece]:
    """`scans` is the output of `scan_split` from every task, if the job has that stage."""
    slices = task.assignment.slices
    total_bytes, done_bytes = max(1, sum(part.end - part.start for part in slices)), 0
    summaries = [s for batch in scans for s in zip(*map(decode, batch.columns), strict=True)]
    for part in slices:
        reader, url = _reader(task, part), part.file.url
        earlier = [
            summary
            for (index, name, start), summary in summaries
            if (index, name) == (part.file.input, url) and start < part.start
        ]
        task.input, task.position = part.file.input, Position(url, part.start)
        for piece, offset in _pieces(task, reader, part, earlier if scans else None, sampling):
            task.position = Position(url, piece.position(0))
            task.progress = (done_bytes + max(0, min(offset, part.end) - part.start)) / total_bytes
            task.report()
            yield piece
        done_bytes += part.end - part.start


def _reader(task: Task, part: Slice) -> InputFormat:
    return task.program.options.reader(task.program.inputs[part.file.input])


def _pieces(
    task: Task, reader: InputFormat, part: Slice, scans: Sequence[Any] | None, sampling: bool
) -> Iterator[tuple[Piece, int]]:
    """Each piece, and how far the file has been read."""

    def on_bad_record(error: BadRecordError) -> None:
        task.skip(task.blame("read", error, Position(part.file.url, error.offset)))

    piece_bytes = min(PIECE_BYTES, task.batch_bytes)
    probing = sampling and reader.can_split(part.file.url) and not reader.needs_scan
    with task.host.open_input(part.file) as file, format_errors(task, "read"):
        for start, end in _probes(part) if probing else [(part.start, part.end)]:
            source = Source(file, part.file.url, start, end, on_bad_record, piece_bytes, scans)
            pieces = reader.read(source)
            # Where a reader cannot jump about, a sample reads on but maps only some of the pieces.
            for piece in islice(pieces, 0, None, PROBES if sampling and not probing else 1):
                yield piece, file.tell()


def _probes(part: Slice) -> list[tuple[int, int]]:
    stride = (part.end - part.start) // PROBES
    if stride <= PROBE_BYTES:
        return [(part.start, part.end)]
    starts = range(part.start, part.end, stride)
    return [(start, min(start + PROBE_BYTES, part.end)) for start in starts]


def scan_split(task: Task) -> Iterator[Pairs]:
    for part in task.assignment.slices:
        reader, url = _reader(task, part), part.file.url
        task.position = Position(url, part.start)
        task.report()
        if reader.needs_scan and part.end < part.file.size_bytes:
            with task.host.open_input(part.file) as file, format_errors(task, "read"):
                summary = reader.scan(Source(file, url, part.start, part.end))
            yield pairs_of(encode([(part.file.input, url, part.start)]), encode([summary]))


def read_partitions(task: Task, partitions: list[Partition], share: float = 0) -> Iterator[Pairs]:
    """Reading them all advances the task's progress by `share`."""
    total_bytes = max(1, sum(partition.size_bytes for partition in partitions))
    for partition in partitions:
        if partition.size_bytes:
            with task.host.open_partition(partition) as file:
                for pairs in read_frames(file):
                    task.progress += share * pairs.nbytes / total_bytes
                    task.report()
                    yield pairs
