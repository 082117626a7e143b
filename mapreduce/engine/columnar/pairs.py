"""Batches of pairs: making, joining, cutting and storing them."""

import struct
from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import reduce
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar import columns, keys
from mapreduce.engine.columnar.columns import Rows
from mapreduce.engine.columnar.kernels import differs_from_previous
from mapreduce.formats import Piece

WORKING_BYTES_PER_ROW = 36
RELEASE_BYTES = 1 << 20  # less is not worth giving back

_FRAME_LENGTHS = struct.Struct("<QQ")
_COMPARABLE = (pa.string(), pa.binary(), pa.int64(), pa.float64())


def pairs_of(key_column: pa.Array, value_column: pa.Array) -> Pairs:
    return pa.RecordBatch.from_arrays([key_column, value_column], ["key", "value"])


def of_keys(column: pa.Array) -> Pairs:
    return pairs_of(column, pa.nulls(len(column)))


def concat(batches: Sequence[Pairs]) -> Pairs:
    if len(batches) == 1:
        return batches[0]
    names = batches[0].schema.names
    joined = [columns.concat([batch.column(name) for batch in batches]) for name in names]
    return pa.RecordBatch.from_arrays(joined, names)


def weights(pairs: Pairs) -> NDArray[Any] | None:
    """How many records each row stands for, if the mapper folded equal ones into one row."""
    return pairs.column("times").to_numpy() if "times" in pairs.schema.names else None


def records_in(batch: Sized) -> int:
    times = weights(batch) if isinstance(batch, pa.RecordBatch) else None
    return len(batch) if times is None else int(times.sum())


def group_keys(pairs: Pairs) -> pa.Array:
    """What a reducer receives as the key."""
    return pairs.column("group" if "group" in pairs.schema.names else "key")


def group_starts(pairs: Pairs) -> Rows:
    """The first row of each group of sorted pairs."""
    return np.flatnonzero(_changes(group_keys(pairs)))


def _changes(column: pa.Array) -> NDArray[np.bool_]:
    if not column.null_count:
        if columns.marker(column.type) in (columns.TUPLE, columns.HUGE):
            return reduce(np.logical_or, map(_changes, column.flatten()))
        if column.type in _COMPARABLE:
            return differs_from_previous(column)
    return differs_from_previous(keys.ordinals(column))


def working_bytes(pairs: Pairs) -> int:
    """Joining batches takes a copy of them. Then sorting or grouping takes ordinals and numbers."""
    size_bytes = pairs.nbytes
    column = pairs.column("rank" if "rank" in pairs.schema.names else "key")
    ordinal_bytes = column.nbytes if column.type == pa.string() else 3 * keys.ordinal_bytes(column)
    return int(size_bytes + max(size_bytes, ordinal_bytes + WORKING_BYTES_PER_ROW * len(pairs)))


def buffered(
    batches: Iterable[Pairs], limit_bytes: int, frugal: bool = False
) -> Iterator[tuple[Pairs, bool]]:
    """Join batches into buffers that can be worked on within a limit. The last is marked True.

    `frugal` gives freed memory back to the system, for a limit that is most of a task's budget.
    """
    held: list[Pairs] = []
    held_bytes = 0
    for batch in batches:
        size_bytes = working_bytes(batch)
        if held and (
            held_bytes + size_bytes > limit_bytes or batch.num_columns != held[0].num_columns
        ):
            yield _drain(held, frugal), False
            held_bytes = 0
        held.append(batch)
        held_bytes += size_bytes
    if held:
        yield _drain(held, frugal), True


def _drain(held: list[Pairs], frugal: bool) -> Pairs:
    """Allocators keep what is freed: the buffer before this one, and then this one's batches."""
    is_large = frugal and sum(batch.nbytes for batch in held) > RELEASE_BYTES
    release = pa.default_memory_pool().release_unused if is_large else lambda: None
    release()
    joined = concat(held)
    held.clear()
    release()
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


def frame_of(pairs: Pairs) -> tuple[bytes, pa.Buffer]:
    """A batch in Arrow's IPC format, after its own schema, since the next may have other types."""
    schema, body = pairs.schema.serialize(), pairs.serialize()
    return _FRAME_LENGTHS.pack(schema.size, body.size) + schema.to_pybytes(), body


def write_frame(file: Any, pairs: Pairs) -> int:
    head, body = frame_of(pairs)
    file.write(head)
    file.write(memoryview(body))
    return len(head) + len(body)


def read_frames(file: BinaryIO) -> Iterator[Pairs]:
    while lengths := file.read(_FRAME_LENGTHS.size):
        schema, body = (pa.py_buffer(file.read(size)) for size in _FRAME_LENGTHS.unpack(lengths))
        yield pa.ipc.read_record_batch(body, pa.ipc.read_schema(schema))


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
