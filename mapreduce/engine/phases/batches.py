"""The border between the engine's columns and the Arrow data of batch functions."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar import columns, keys
from mapreduce.engine.columnar.pairs import pairs_of

_TABLES = (pa.Table, pa.RecordBatch)
_COLUMNS = (pa.Array, pa.ChunkedArray, np.ndarray, list, *_TABLES)


def offered_pairs(keys: pa.Array, values: pa.Array) -> Pairs:
    """Pairs for a batch function, in plain Arrow types. Tuples are structs."""
    return pairs_of(_plain(keys), _plain(values))


def _plain(column: pa.Array) -> pa.Array:
    if columns.marker(column.type) in (columns.PICKLE, columns.WHICH):
        column = columns.encode(columns.decode(column))  # it may have a steady shape after all
    if columns.is_natural(column.type):
        return column
    if columns.marker(column.type) == columns.TUPLE:
        return columns.tuples_of(list(map(_plain, column.flatten())))
    items = columns.decode(column)
    kinds = set(map(type, items)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(items)
    raise TypeError(
        f"A batch function needs Arrow columns, and items such as {items[0]!r:.80} (of type "
        f"{', '.join(sorted(kind.__name__ for kind in kinds))}) do not make one. "
        "Give them one plain type, or handle them record by record."
    )


def returned_pairs(returned: Any, shuffled: bool) -> Pairs:
    """What a batch function returned: `(keys, values)`, or a table of those two columns."""
    if returned is None:
        return pairs_of(pa.nulls(0), pa.nulls(0))
    sides = returned.columns if isinstance(returned, _TABLES) else returned
    if not isinstance(sides, tuple | list) or len(sides) != 2:
        raise TypeError(
            "A batch function must return (keys, values), a table of two columns, or None, "
            f"not {type(returned).__name__} {returned!r:.80}."
        )
    lengths = {
        len(part)
        for side in sides
        for part in (side if isinstance(side, tuple) else [side])
        if isinstance(part, _COLUMNS)
    }
    if len(lengths) > 1:
        raise ValueError(
            f"A batch function returned columns of unequal lengths: {sorted(lengths)}."
        )
    length = lengths.pop() if lengths else 1
    key_column, value_column = (_column(side, length) for side in sides)
    return pairs_of(_as_keys(key_column) if shuffled else key_column, value_column)


def _column(given: Any, length: int) -> pa.Array:
    if isinstance(given, _TABLES):
        fields = [_column(column, length) for column in given.columns]
        return pa.StructArray.from_arrays(fields, given.schema.names)
    if isinstance(given, tuple) and any(isinstance(field, _COLUMNS) for field in given):
        return columns.tuples_of([_column(field, length) for field in given])
    if isinstance(given, list):
        return columns.encode(list(map(columns.snapshot, given)))
    if isinstance(given, np.ndarray):
        return _widened(pa.array(given.copy()))  # Arrow would share memory that can still change
    if isinstance(given, pa.ChunkedArray):
        return _widened(given.combine_chunks())
    if isinstance(given, pa.Array):
        return _widened(given)
    constant = given.as_py() if isinstance(given, pa.Scalar) else given
    return columns.repeated(columns.snapshot(constant), length)


def _widened(column: pa.Array) -> pa.Array:
    """The column in the type that the engine itself uses for such values."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _widened(column.dictionary_decode())
    if kind == pa.uint64():
        return columns.encode(column.to_pylist())
    if pa.types.is_integer(kind):
        return column.cast(pa.int64())
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if kind in (pa.large_string(), pa.string_view()):
        return column.cast(pa.string())
    if kind in (pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return column.cast(pa.binary())
    return column


def _as_keys(column: pa.Array) -> pa.Array:
    """Several columns make a key that is a tuple."""
    if pa.types.is_struct(column.type) and columns.marker(column.type) in (None, columns.TUPLE):
        if column.null_count:
            raise keys.BadKeyError("A key made of several columns cannot be null as a whole.")
        return columns.tuples_of([_as_keys(_widened(field)) for field in column.flatten()])
    if column.type not in (pa.string(), pa.binary(), pa.int64()):
        keys.ordinals(column)  # raises for what cannot be a key
    return column
