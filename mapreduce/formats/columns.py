"""The Arrow and numpy kernels behind the formats. Only tasks import this module."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapreduce.formats.base import FormatError
from mapreduce.formats.splitting import Chunk

LF, CR = b"\n\r"
CONVERSION_ERRORS = (pa.ArrowException, OverflowError, UnicodeEncodeError, TypeError)


def count_lines(data: bytes) -> int:
    """Several times as fast as `data.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == LF))


def _line_bounds(data: bytes) -> NDArray[np.int64]:
    """Where each line starts, and then where the last one stops."""
    codes = np.frombuffer(data, np.uint8)
    is_bound = np.empty(len(data) + 1, np.bool_)
    np.equal(codes, LF, out=is_bound[1:])
    if b"\r" in data:
        is_bound[1:-1] |= (codes[:-1] == CR) & (codes[1:] != LF)
    is_bound[0] = is_bound[-1] = True
    return np.flatnonzero(is_bound)


def _in_file(bounds: NDArray[np.int64], chunk: Chunk) -> NDArray[np.int64]:
    offsets = bounds[:-1] + (chunk.offset + chunk.bom_bytes)
    offsets[0] = chunk.offset
    return offsets


def line_offsets(chunk: Chunk) -> NDArray[np.int64]:
    return _in_file(_line_bounds(chunk.raw), chunk)


def int64_array(numbers: NDArray[np.int64]) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


def line_batch(chunk: Chunk, names: Sequence[str], text: bool) -> pa.RecordBatch:
    """A chunk's offsets and lines, made without a Python object for each."""
    bounds = _line_bounds(chunk.data)
    offsets = _in_file(bounds, chunk) if chunk.data is chunk.raw else line_offsets(chunk)
    without_ends = (bounds - np.arange(len(bounds))).astype(np.int32)
    lines = pa.Array.from_buffers(
        pa.string() if text else pa.binary(),
        len(offsets),
        [None, pa.py_buffer(without_ends), pa.py_buffer(chunk.data.replace(b"\n", b""))],
    )
    return pa.RecordBatch.from_arrays([int64_array(offsets), lines], list(names))


def two_field_ends(data: bytes, separator: int) -> NDArray[np.int64] | None:
    """Where each separator and each LF is, or None unless the two alternate."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero((codes == separator) | (codes == LF))
    marks = codes[ends].tobytes()
    return ends if marks == bytes([separator, LF]) * (len(ends) // 2) else None


def two_field_batch(data: bytes, field_ends: NDArray[np.int64]) -> pa.RecordBatch:
    # Seen as one column, the data runs key, separator, value, LF, key...
    bounds = np.zeros(2 * len(field_ends) + 1, np.int32)
    bounds[1::2], bounds[2::2] = field_ends, field_ends + 1
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    parts = pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)
    columns = [parts.take(int64_array(np.arange(first, len(parts), 4))) for first in (0, 2)]
    return pa.RecordBatch.from_arrays(columns, ["key", "value"])


def cut_lines(lines: pa.Array, separator: str) -> pa.RecordBatch:
    parts = pc.split_pattern(lines, separator, max_splits=1)
    values = pc.binary_join(pc.list_slice(parts, 1), "")
    return pa.RecordBatch.from_arrays([pc.list_element(parts, 0), values], ["key", "value"])


def column_of(name: str, items: Sequence[Any], kind: pa.DataType | None = None) -> pa.Array:
    try:
        return pa.array(items, kind)
    except CONVERSION_ERRORS as error:
        raise FormatError(
            f"The values of {name!r} do not fit one Arrow column ({error}). "
            "Give them one type, or handle them record by record."
        ) from None


def batch_of(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(column_of, names, columns)), list(names))


def as_bytes(column: pa.Array) -> pa.Array | None:
    """Each item as `str` would show it, in UTF-8; None where Arrow would show it otherwise."""
    if column.null_count or isinstance(column, pa.ChunkedArray):
        return None
    if pa.types.is_integer(column.type):
        column = column.cast(pa.large_string())
    if column.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return column.cast(pa.large_binary())
    return None


def contents(column: pa.Array) -> memoryview:
    """The bytes of a `large_binary` column, end to end."""
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1, column.offset * 8)
    return memoryview(data or b"").cast("B")[bounds[0] : bounds[-1]]


def holds_any(column: pa.Array, marks: Iterable[bytes]) -> bool:
    """Whether a mark occurs in a `large_binary` column, if only across two items."""
    data = bytes(contents(column))
    return any(mark in data for mark in marks)


def join_lines(columns: Sequence[pa.Array], separator: bytes) -> bytes:
    """One line for each row of some `large_binary` columns."""
    between, end, nothing = (pa.scalar(mark, pa.large_binary()) for mark in (separator, b"\n", b""))
    parts = [part for column in columns for part in (column, between)]
    return bytes(contents(pc.binary_join_element_wise(*parts[:-1], end, nothing)))
