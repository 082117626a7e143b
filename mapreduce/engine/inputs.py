"""Read what a task was assigned: slices of files, or partitions of an earlier stage."""

from collections.abc import Iterator, Sequence
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import decode, encode
from mapreduce.engine.columnar.pairs import pairs_of, read_frames
from mapreduce.engine.outputs import format_errors
from mapreduce.engine.shuffle.sampling import sample_pieces
from mapreduce.engine.task import Task
from mapreduce.formats import BadRecordError, InputFormat, Piece, Source
from mapreduce.formats.base import PIECE_BYTES
from mapreduce.protocol import Partition, Position, Slice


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
            progress = (done_bytes + max(0, min(offset, part.end) - part.start)) / total_bytes
            task.progress, task.piece_share = progress, max(0, progress - task.progress)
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
    with task.host.open_input(part.file) as file, format_errors(task, "read"):
        url = part.file.url
        source = Source(file, url, part.start, part.end, on_bad_record, piece_bytes, scans)
        pieces = sample_pieces(reader, source, part.file, task) if sampling else reader.read(source)
        for piece in pieces:
            yield piece, file.tell()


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
