"""Choose key ranges from a sample.

The sampled records are those that start in evenly spaced windows of their file. Splits play no
part in that, so every runner cuts the output into the same parts.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Order, Pairs
from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.pairs import concat, group_keys, of_keys, pairs_of
from mapreduce.engine.task import Task
from mapreduce.formats import InputFormat, Parquet, Piece, Source
from mapreduce.formats.base import PIECE_BYTES
from mapreduce.protocol import InputFile

WINDOW_BYTES = 4 << 10
# The default reducer count grows with the input, so these give a few hundred windows at most,
# until the input is large enough to need more.
SMALL_INPUT_STRIDE_BYTES = 16 << 10
STRIDE_BYTES_PER_REDUCER = 256 << 10
MAX_STRIDE_BYTES = 8 << 20

# From all tasks together. Windows seldom reach their limit. An earlier step's output is all read.
MAX_KEYS_FROM_FILES = 500_000
MAX_KEYS_FROM_PAIRS = 20_000
MIN_KEYS_PER_TASK = 10


def sample_pieces(
    reader: InputFormat, source: Source, file: InputFile, task: Task
) -> Iterator[Piece]:
    reducers, first = task.assignment.reducers, 0
    stride = min(reducers * STRIDE_BYTES_PER_REDUCER, MAX_STRIDE_BYTES)
    if reducers == 1:
        stride = SMALL_INPUT_STRIDE_BYTES
    elif file.size_bytes < stride:  # of many small files, only some have a window
        first = zlib.crc32(ascii((file.url.rpartition("/")[2], file.size_bytes)).encode()) % stride
        first -= WINDOW_BYTES

    def windows(start: int, end: int) -> Iterator[tuple[int, int]]:
        for at in range(start - (start - first) % stride, end, stride):
            if at + WINDOW_BYTES > start:
                yield max(at, start), min(at + WINDOW_BYTES, end)

    if isinstance(reader, Parquet):  # its rows have no positions of their own
        for piece in reader.read(replace(source, piece_bytes=PIECE_BYTES)):
            yield _Part(piece, 0, -(-len(piece) * WINDOW_BYTES // stride))
    elif reader.can_split(source.name) and not reader.needs_scan:
        for start, end in windows(source.start, source.end):
            yield from reader.read(replace(source, start=start, end=end))
    else:
        for piece in reader.read(source):
            task.report()
            rows = range(len(piece))
            for window in windows(piece.position(0), piece.position(rows[-1]) + 1):
                start, end = (bisect_left(rows, edge, key=piece.position) for edge in window)
                if start < end:
                    yield _Part(piece, start, end)


@dataclass(frozen=True)
class _Part(Piece):
    whole: Piece
    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start

    def keys(self) -> Sequence[Any]:
        return self.whole.keys()[self.start : self.end]

    def values(self) -> Sequence[Any]:
        return self.whole.values()[self.start : self.end]

    def batch(self) -> pa.RecordBatch:
        return self.whole.batch()[self.start : self.end]

    def position(self, index: int) -> int:
        return self.whole.position(self.start + index)


def sample_keys(batches: Iterator[Pairs], order: Order, task: Task) -> Iterator[Pairs]:
    """Evenly spaced grouping keys from a stream, each with how many pairs it stands for."""
    total = MAX_KEYS_FROM_FILES if task.assignment.slices else MAX_KEYS_FROM_PAIRS
    wanted = max(total // task.assignment.tasks, MIN_KEYS_PER_TASK)
    kept: list[pa.Array] = []
    stride, seen = 1, 0
    for batch in batches:
        rows = np.arange(-seen % stride, batch.num_rows, stride)
        seen += batch.num_rows
        if len(rows):
            kept.append(group_keys(order.prepare(batch.take(rows), task)))
        while seen > wanted * stride:
            column = columns.concat(kept)
            kept, stride = [column.take(np.arange(0, len(column), 2))], 2 * stride
    if kept:
        column = columns.concat(kept)
        yield pairs_of(column, columns.repeated(stride, len(column)))


def quantiles(samples: list[Pairs], order: Order, task: Task) -> "Pairs | None":
    """The first key of each range but the first."""
    partitions = task.assignment.partitions
    if not samples or partitions == 1:
        return None
    sample = concat(samples)
    rows = order.sort(order.prepare(sample, task), task)
    ends = np.cumsum(sample.column("value").to_numpy()[rows])
    chosen = np.searchsorted(ends, np.arange(1, partitions) * ends[-1] // partitions, side="right")
    return of_keys(sample.column("key").take(rows[chosen]))
