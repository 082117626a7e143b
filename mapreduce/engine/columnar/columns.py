"""Python objects as Arrow columns, and back, with their exact types.

Arrow would turn `[1, 2.5]` into floats and a tuple into a list, so types are decided here.
Scalars, dates, lists and dicts have their natural Arrow types. The rest are structs whose
field names are in parentheses:

| Fields | Holds |
|---|---|
| `(0)`, `(1)`, ... | tuples of one length |
| `(which)`, `0`, `1`, ... | a mixture: each row is in the field that `(which)` names |
| `(huge)` | integers past 64 bits, as `hex` shows them |
| `(instance)`, a class's name | named tuples, arrays or plain objects: see `classes` |
| `(scalar)`, a type's name | decimals, durations or NumPy's numbers: see `scalars` |
| `(zoned)`, `zone` | datetimes with a time zone |
| `(pickle)` | anything else |
"""

import pickle
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, compress, pairwise, repeat
from operator import attrgetter, countOf, itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapreduce.engine.columnar.classes import Parts, assemble, dumps, layout_of
from mapreduce.engine.columnar.scalars import FORMS, FORMS_BY_NAME, join_zones, split_zones

Rows = NDArray[np.int64]

KEY_ATOMS = frozenset({str, int, float, bytes, bool, type(None)})
ATOMS = KEY_ATOMS | {date, datetime, *FORMS}  # they never change, so they need no copy
MARKERS = "(0)", "(which)", "(huge)", "(instance)", "(scalar)", "(zoned)", "(pickle)"
TUPLE, WHICH, HUGE, INSTANCE, SCALAR, ZONED, PICKLE = MARKERS
MAX_ALTERNATIVES = 8
MAX_FIELDS = 64

_NUMPY_FRIENDLY = frozenset({pa.string(), pa.binary(), pa.int64(), pa.float64(), pa.bool_()})


class Frozen(bytes):
    """A value that was pickled the moment it was yielded."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (bytes(self),)


_SETTLED = ATOMS | {Frozen, Parts}


def freeze(value: Any) -> Any:
    """A snapshot that is quick to take, though it makes a poor column."""
    return value if type(value) in _SETTLED else Frozen(dumps(value))


def snapshot(value: Any, nested: bool = False) -> Any:
    """A copy that stays as it is, whatever job code does to the original."""
    kind: type = type(value)
    if kind is tuple:
        for item in value:
            if type(item) not in ATOMS:
                return freeze(value) if nested else _snapshot_fields(value)
        return value
    if kind is dict:
        for name in value:  # other keys can change, or pass for a string that they equal
            if type(name) is not str or type(value[name]) not in ATOMS:
                return freeze(value)
        return value.copy()
    if kind is list:
        for item in value:
            if type(item) not in ATOMS:
                inner: type = type(item)
                holds_instances = not nested and layout_of(inner)
                return _snapshot_instances(value) if holds_instances else freeze(value)
        return value.copy()
    if kind not in _SETTLED and (layout := layout_of(kind)):
        fields = layout.fields_of(value)
        items = fields.values() if type(fields) is dict else fields
        if items is not None and ATOMS.issuperset(map(type, items)):
            return Parts((layout.name, fields))
    return freeze(value)


def _snapshot_instances(value: list[Any]) -> Any:
    items = []
    for item in value:
        items.append(copy := snapshot(item, True))
        if type(copy) is Frozen:  # it may refer to its neighbours, so they stay together
            return freeze(value)
    return items


def _snapshot_fields(value: tuple[Any, ...]) -> tuple[Any, ...]:
    fields = []
    for item in value:
        fields.append(item if type(item) in ATOMS else snapshot(item, True))
    return tuple(fields)


def encode(items: Sequence[Any], kind: type | None = None) -> pa.Array:
    """`kind` is the exact type of every item, if the caller knows that they have just one."""
    if kind is None:
        kinds = set(map(type, items))
        if len(kinds) > 1:
            return _encode_apart(items, list(map(type, items)), encode)
        kind = kinds.pop() if kinds else type(None)
    try:
        return _ENCODERS.get(kind, _pickles)(items)
    except UnicodeEncodeError:  # lone surrogates
        return _pickles(items)


def _strings(items: Sequence[str]) -> pa.Array:
    return pa.array(items, pa.string(), from_pandas=False)


def _numbers(items: Sequence[float], code: str, kind: pa.DataType) -> pa.Array:
    data = pa.py_buffer(struct.pack(f"{len(items)}{code}", *items))
    return pa.Array.from_buffers(kind, len(items), [None, data])


def _integers(items: Sequence[int]) -> pa.Array:
    try:
        return _numbers(items, "q", pa.int64())
    except struct.error:
        fits = [-(2**63) <= item < 2**63 for item in items]
    if any(fits):
        return _encode_apart(items, fits, _integers)
    return pa.StructArray.from_arrays([_strings(list(map(hex, items)))], [HUGE])


def _datetimes(items: Sequence[datetime]) -> pa.Array:
    if any(map(attrgetter("fold"), items)):
        return _pickles(items)
    if countOf(map(attrgetter("tzinfo"), items), None) == len(items):
        return _clock_times(items)
    times, zones = split_zones(items)
    return pa.StructArray.from_arrays([_clock_times(times), encode(zones, bytes)], [ZONED, "zone"])


def _clock_times(items: Sequence[datetime]) -> pa.Array:
    return pa.array(items, pa.timestamp("us"))


def _scalars(items: Sequence[Any]) -> pa.Array:
    kind = type(items[0])
    plain = encode(list(map(FORMS[kind].plain, items)))
    return pa.StructArray.from_arrays([pa.nulls(len(items)), plain], [SCALAR, kind.__name__])


def _instances(items: Sequence[Parts]) -> pa.Array:
    names = list(map(itemgetter(0), items))
    if len(set(names)) > 1:
        return _encode_apart(items, names, _instances)
    fields = encode(list(map(itemgetter(1), items)))
    return pa.StructArray.from_arrays([pa.nulls(len(items)), fields], [INSTANCE, names[0]])


def _pickles(items: Sequence[Any]) -> pa.Array:
    return _frozen([item if type(item) is Frozen else dumps(item) for item in items])


def _frozen(frozen: Sequence[bytes]) -> pa.Array:
    return pa.StructArray.from_arrays([pa.array(frozen, pa.binary())], [PICKLE])


def _tuples(items: Sequence[tuple[Any, ...]]) -> pa.Array:
    if len(set(map(len, items))) > 1:
        return _encode_apart(items, list(map(len, items)), _tuples)
    width = len(items[0])
    if not 0 < width <= MAX_FIELDS:
        return _pickles(items)
    flat = list(chain.from_iterable(items))
    return tuples_of([encode(flat[field::width]) for field in range(width)])


def _dicts(items: Sequence[dict[Any, Any]]) -> pa.Array:
    names, flat_names = list(items[0]), list(chain.from_iterable(items))
    if flat_names != names * len(items) or len(set(map(len, items))) > 1:
        return _encode_apart(items, list(map(tuple, items)), _dicts)
    if not 0 < len(names) <= MAX_FIELDS or not all(map(_can_name_field, names)):
        return _pickles(items)
    flat = list(chain.from_iterable(map(dict.values, items)))
    fields = [encode(flat[field :: len(names)]) for field in range(len(names))]
    return pa.StructArray.from_arrays(fields, names)


def _can_name_field(name: object) -> bool:
    return type(name) is str and name.isprintable() and not name.startswith("(")


def _lists(items: Sequence[list[Any]]) -> pa.Array:
    offsets = np.zeros(len(items) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, items), np.int32, len(items)), out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, encode(list(chain.from_iterable(items))))


_ENCODERS: dict[type, Callable[[Sequence[Any]], pa.Array]] = {
    str: _strings,
    int: _integers,
    float: lambda items: _numbers(items, "d", pa.float64()),
    bytes: lambda items: pa.array(items, pa.binary()),
    bool: lambda items: pa.array(items, pa.bool_()),
    type(None): lambda items: pa.nulls(len(items)),
    date: lambda items: pa.array(items, pa.date32()),
    datetime: _datetimes,
    **dict.fromkeys(FORMS, _scalars),
    Parts: _instances,
    Frozen: _frozen,
    tuple: _tuples,
    dict: _dicts,
    list: _lists,
}


def _encode_apart(
    items: Sequence[Any], shapes: list[Any], encode_alike: Callable[[list[Any]], pa.Array]
) -> pa.Array:
    codes = {shape: code for code, shape in enumerate(dict.fromkeys(shapes))}
    if len(codes) > MAX_ALTERNATIVES:
        return _pickles(items)
    which = np.frombuffer(bytes(map(codes.__getitem__, shapes)), np.uint8)
    masks = [which == code for code in codes.values()]
    return mixture(
        [(np.flatnonzero(m), encode_alike(list(compress(items, m.tobytes())))) for m in masks]
    )


def repeated(item: Any, count: int) -> pa.Array:
    if type(item) is int and -(2**63) <= item < 2**63:
        return pa.array(np.full(count, item, np.int64))
    return encode([item]).take(np.zeros(count, np.int32))


def tuples_of(fields: Sequence[pa.Array]) -> pa.Array:
    return pa.StructArray.from_arrays(fields, [f"({index})" for index in range(len(fields))])


def mixture(parts: Sequence[tuple[Rows, pa.Array]]) -> pa.Array:
    """One column from several, each with the rows that it fills."""
    by_type: dict[pa.DataType, list[tuple[Rows, pa.Array]]] = defaultdict(list)
    for rows, column in parts:
        for inner, alternative in alternatives(column):
            by_type[alternative.type].append((rows[inner], alternative))
    if len(by_type) > MAX_ALTERNATIVES:
        return mixture([(rows, _pickles(decode(column))) for rows, column in parts])
    which = np.empty(sum(len(rows) for rows, _ in parts), np.int8)
    fields = []
    for code, kind in enumerate(sorted(by_type, key=str)):  # so that like mixtures have one type
        rows = np.concatenate([rows for rows, _ in by_type[kind]])
        which[rows] = code
        places = np.full(len(which), -1, np.int32)
        places[rows] = np.arange(len(rows))
        column = pa.concat_arrays([column for _, column in by_type[kind]])
        fields.append(column.take(pa.array(places, mask=places < 0)))
    if len(fields) == 1:
        return fields[0]
    return pa.StructArray.from_arrays([which, *fields], [WHICH, *map(str, range(len(fields)))])


def marker(kind: pa.DataType) -> str | None:
    """The first field of a struct that does not stand for a dict: one of `MARKERS`."""
    if pa.types.is_struct(kind) and kind.num_fields and kind[0].name in MARKERS:
        return str(kind[0].name)
    return None


def alternatives(column: pa.Array) -> Iterator[tuple[Rows, pa.Array]]:
    """The parts of a mixture, each with its rows. Any other column is its own only part."""
    if marker(column.type) != WHICH:
        yield np.arange(len(column)), column
        return
    which = column.field(0).to_numpy()
    for code in range(column.type.num_fields - 1):
        if len(rows := np.flatnonzero(which == code)):
            yield rows, column.field(code + 1).take(rows)


def concat(columns: Sequence[pa.Array]) -> pa.Array:
    if len(columns) == 1:
        return columns[0]
    if all(column.type == columns[0].type for column in columns):
        return pa.concat_arrays(columns)
    ends = np.cumsum([len(column) for column in columns])
    return mixture([(np.arange(e - len(c), e), c) for c, e in zip(columns, ends, strict=True)])


def is_natural(kind: pa.DataType) -> bool:
    """Whether Arrow's own `to_pylist` gives the right objects."""
    return not marker(kind) and all(is_natural(kind.field(i).type) for i in range(kind.num_fields))


def decode(column: pa.Array) -> list[Any]:
    kind = column.type
    items: list[Any]
    if kind == pa.null():
        items = [None] * len(column)
    elif column.null_count:
        items = column.to_pylist() if is_natural(kind) else _decode_around_nulls(column)
    elif kind in _NUMPY_FRIENDLY:
        items = column.to_numpy(zero_copy_only=False).tolist()  # twice as fast as to_pylist
    elif kind in (pa.date32(), pa.timestamp("us")):
        items = column.to_numpy(zero_copy_only=False).tolist()
        if int in map(type, items):  # numpy's way of showing a year that Python has no date for
            items = column.to_pylist()
    elif pa.types.is_list(kind):
        bounds = column.offsets.to_numpy()
        items = cut(decode(column.flatten()), bounds - bounds[0])
    elif pa.types.is_struct(kind) and kind.num_fields:
        items = _decode_struct(column)
    else:
        items = column.to_pylist()
    return items


def cut(items: list[Any], bounds: NDArray[Any]) -> list[list[Any]]:
    edges = bounds.tolist()
    return [items[start:end] for start, end in pairwise(edges)]


def _decode_around_nulls(column: pa.Array) -> list[Any]:
    present = iter(decode(column.drop_null()))
    return [next(present) if valid else None for valid in decode(column.is_valid())]


def _decode_struct(column: pa.Array) -> list[Any]:
    role = marker(column.type)
    if role == PICKLE:
        return list(map(pickle.loads, decode(column.field(0))))
    if role == INSTANCE:
        return list(assemble(column.type[1].name, decode(column.field(1))))
    if role == SCALAR:
        return list(map(FORMS_BY_NAME[column.type[1].name].rebuild, decode(column.field(1))))
    if role == ZONED:
        return join_zones(*map(decode, column.flatten()))
    if role == HUGE:
        return list(map(int, decode(column.field(0)), repeat(16)))
    if role == WHICH:
        which = column.field(0).to_numpy()
        parts = {which[rows[0]].item(): iter(decode(part)) for rows, part in alternatives(column)}
        return list(map(next, map(parts.__getitem__, which.tolist())))
    rows = zip(*map(decode, column.flatten()), strict=True)
    return list(rows if role else map(dict, map(zip, repeat(column.type.names), rows)))
