"""Batches of pairs: making, joining, cutting and storing them."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar import columns, keys
from mapreduce.engine.columnar.columns import Rows
from mapreduce.engine.columnar.kernels import differs_from_previous
from mapreduce.formats import Piece

# Sorting or grouping a buffer takes a copy of it, and some numbers for each row.
WORKING_BYTES_PER_ROW = 32

_FRAME_LENGTH = struct.Struct("<Q")
_COMPARABLE = (pa.string(), pa.binary(), pa.int64(), pa.float64())


def pairs_of(key_column: pa.Array, value_column: pa.Array) -> Pairs:
    return pa.RecordBatch.from_arrays([key_column, value_column], ["key", "value"])


def concat(batches: Sequence[Pairs]) -> Pairs:
    names = batches[0].schema.names
    joined = [columns.concat([batch.column(name) for batch in batches]) for name in names]
    return pa.RecordBatch.from_arrays(joined, names)


def group_keys(pairs: Pairs) -> pa.Array:
    """What a reducer receives as the key."""
    return pairs.column("group" if "group" in pairs.schema.names else "key")


def group_starts(pairs: Pairs) -> Rows:
    """The first row of each group of sorted pairs."""
    column = group_keys(pairs)
    if column.null_count or column.type not in _COMPARABLE:
        column = keys.ordinals(column)
    return np.flatnonzero(differs_from_previous(column))


def working_bytes(pairs: Pairs) -> int:
    return int(2 * pairs.nbytes + WORKING_BYTES_PER_ROW * pairs.num_rows)


def buffered(batches: Iterable[Pairs], limit_bytes: int) -> Iterator[tuple[Pairs, bool]]:
    """Join batches into buffers that can be worked on within a limit. The last is marked True."""
    held: list[Pairs] = []
    held_bytes = 0
    for batch in batches:
        size_bytes = working_bytes(batch)
        if held and held_bytes + size_bytes > limit_bytes:
            yield _drain(held), False
            held_bytes = 0
        held.append(batch)
        held_bytes += size_bytes
    if held:
        yield _drain(held), True


def _drain(held: list[Pairs]) -> Pairs:
    joined = concat(held)
    held.clear()
    return joined


def rows_within(pairs: Pairs, size_bytes: int) -> int:
    """How many of these rows, on average, make a batch of the given size."""
    return max(1, int(size_bytes * pairs.num_rows // (pairs.nbytes + 8 * pairs.num_rows)))


def take_in_batches(pairs: Pairs, rows: Rows, batch_bytes: int) -> Iterator[Pairs]:
    step = rows_within(pairs, batch_bytes)
    for start in range(0, len(rows), step):
        yield pairs.take(rows[start : start + step])


def in_batches(pairs: Pairs, batch_bytes: int) -> Iterator[Pairs]:
    if pairs.num_rows:
        step = rows_within(pairs, batch_bytes)
        yield from (pairs.slice(start, step) for start in range(0, pairs.num_rows, step))


def write_frame(file: Any, pairs: Pairs) -> int:
    """Store a batch as an Arrow IPC stream of its own, since the next may have other types."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, pairs.schema) as stream:
        stream.write_batch(pairs)
    frame = sink.getvalue()
    file.write(_FRAME_LENGTH.pack(frame.size))
    file.write(memoryview(frame))
    return int(_FRAME_LENGTH.size + frame.size)


def read_frames(file: BinaryIO) -> Iterator[Pairs]:
    while header := file.read(_FRAME_LENGTH.size):
        frame = file.read(*_FRAME_LENGTH.unpack(header))
        yield pa.ipc.open_stream(frame).read_next_batch()


class PairsPiece(Piece):
    """One step's output as the next step's input."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs = pairs

    def __len__(self) -> int:
        return int(self._pairs.num_rows)

    def keys(self) -> list[Any]:
        return columns.decode(self._pairs.column("key"))

    def values(self) -> list[Any]:
        return columns.decode(self._pairs.column("value"))

    def batch(self) -> Pairs:
        return self._pairs

    def position(self, index: int) -> int:
        return index
