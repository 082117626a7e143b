"""What may be a key, and each key's ordinal: bytes that sort and compare as the key does.

Equal keys, such as 1, 1.0 and True, have one ordinal whatever column they are in, so grouping,
sorting and partitioning deal in ordinals alone. A string's ordinal is its UTF-8, at no cost.
Other ordinals start with a byte that UTF-8 never uses, which gives mixed types their order:
strings, numbers, bytes, tuples, None.
"""

import numbers
import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.classes import Parts, class_named, layout_of
from mapreduce.engine.columnar.words import layout, stretches

STRING, NUMBER, BYTES, TUPLE, NONE = b"\x01", b"\xf8", b"\xfa", b"\xfb", b"\xfc"
# A number past 64 bits is its count of hexadecimal digits and then those; if negative, inverted.
HUGE_NEGATIVE, HUGE_POSITIVE = b"\xf7", b"\xf9"
END = b"\x00"
ESCAPES = (b"\x01", b"\x01\x02"), (END, b"\x01\x01")  # these keep the order, and leave no END

SIGN = 1 << 63
# Any other number is its nearest float, then its small distance from that float.
EXACT = 1 << 15
_NUMBER_LAYOUT = np.dtype([("tag", "S1"), ("nearest", ">u8"), ("distance", ">u2")])
ALWAYS_VALID = columns.KEY_ATOMS - {float} | {np.int64, np.int32}


class BadKeyError(TypeError):
    """Job code gave a key that cannot be grouped and sorted."""


def checked(key: Any) -> Any:
    """The key, ready to encode, if it may be one."""
    kind: type = type(key)
    if kind is tuple:
        for item in key:
            if type(item) not in ALWAYS_VALID and (type(item) is not float or item != item):
                checked(item)
    elif kind not in columns.KEY_ATOMS or key != key:
        if isinstance(key, tuple) and (shape := layout_of(kind)):  # a named tuple
            return Parts((shape.name, checked(tuple(key))))
        _ordinal(key)  # raises, unless it is of a subclass of a key's type
    return key


def ordinals(keys: pa.Array, closed: bool = False) -> pa.Array:
    """A binary column. A `closed` ordinal is the prefix of no other, so more may follow it."""
    kind = keys.type
    if kind != pa.string() and len(slices := stretches(len(keys))) > 1:
        return pa.concat_arrays([ordinals(keys[rows], closed) for rows in slices])
    if kind == pa.null():
        return pa.repeat(pa.scalar(NONE), len(keys))
    if keys.null_count:
        present = np.flatnonzero(keys.is_valid().to_numpy(zero_copy_only=False))
        places = np.full(len(keys), len(present))
        places[present] = np.arange(len(present))
        return pa.concat_arrays([ordinals(keys.drop_null(), closed), pa.array([NONE])]).take(places)
    if kind == pa.string():
        return _closed(STRING, keys.view(pa.binary())) if closed else keys.view(pa.binary())
    if kind == pa.binary():
        return _closed(BYTES, keys)
    if kind in (pa.int64(), pa.float64(), pa.bool_()):
        values = keys.to_numpy(zero_copy_only=False)
        if kind != pa.float64() or (np.abs(values) < SIGN).all():  # which NaN is not
            return _number_ordinals(values)
    if columns.marker(kind) == columns.HUGE:
        return _huge_ordinals(keys.field(0).view(pa.binary()))
    if columns.marker(kind) == columns.TUPLE:
        return join(TUPLE, *(ordinals(field, closed=True) for field in keys.flatten()), END)
    if columns.marker(kind) == columns.INSTANCE and issubclass(class_named(kind[1].name), tuple):
        return ordinals(keys.field(1), closed)
    if columns.marker(kind) == columns.SCALAR and kind[1].type in (pa.int64(), pa.float64()):
        return ordinals(keys.field(1))
    if columns.marker(kind) == columns.WHICH and len(keys):
        return _interleaved([(r, ordinals(part, closed)) for r, part in columns.alternatives(keys)])
    if kind == pa.float64() and (usual := np.abs(values) < SIGN).any():
        halves = map(np.flatnonzero, (usual, ~usual))
        return _interleaved([(rows, ordinals(keys.take(rows))) for rows in halves])
    return pa.array([_ordinal(key, closed) for key in columns.decode(keys)], pa.binary())


def _interleaved(parts: list[tuple[columns.Rows, pa.Array]]) -> pa.Array:
    rows = np.concatenate([rows for rows, _ in parts])
    places = np.empty(len(rows), np.int64)
    places[rows] = np.arange(len(rows))
    return pa.concat_arrays([part for _, part in parts]).take(places)


def ordinal_bytes(keys: pa.Array) -> int:
    """About how much room their ordinals take: a tag, an end or a distance for each field."""
    return int(keys.nbytes) + 4 * len(keys) * (1 + _count_fields(keys.type))


def _count_fields(kind: pa.DataType) -> int:
    return sum(_count_fields(field.type) for field in kind) if pa.types.is_struct(kind) else 1


def has_one_form(kind: pa.DataType) -> bool:
    """Whether equal keys of this type are also alike, as 0.0 and -0.0 are not."""
    if columns.marker(kind) in (columns.TUPLE, columns.HUGE, columns.INSTANCE):
        return all(has_one_form(field.type) for field in kind)
    return kind in (pa.string(), pa.binary(), pa.int64(), pa.bool_(), pa.null())


def join(*parts: pa.Array | bytes) -> pa.Array:
    return pc.binary_join_element_wise(*parts, b"")


def reversed_order(closed: pa.Array) -> pa.Array:
    bounds, content = layout(closed)
    return _binary(bounds, ~content)


def _binary(bounds: NDArray[np.int32], content: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def _closed(tag: bytes, strings: pa.Array) -> pa.Array:
    if layout(strings)[1].min(initial=2) < 2:
        for plain, escaped in ESCAPES:
            strings = pc.replace_substring(strings, plain, escaped)
    return join(tag, strings, END)


def _number_ordinals(values: NDArray[Any]) -> pa.Array:
    nearest = values + 0.0  # which also turns -0.0 into 0.0
    records = np.empty(len(values), _NUMBER_LAYOUT)
    records["tag"], records["distance"] = NUMBER, EXACT
    if values.dtype == np.int64:
        # Modulo 2**64, since the nearest float may be 2**63.
        rounded = np.abs(nearest).astype(np.uint64).view(np.int64) * np.sign(values)
        records["distance"] = values - rounded + EXACT
    bits = nearest.view(np.int64)
    records["nearest"] = (bits ^ ((bits >> 63) | -SIGN)).view(np.uint64)
    return _fixed_width(records)


def _fixed_width(records: NDArray[Any]) -> pa.Array:
    bounds = np.arange(len(records) + 1, dtype=np.int32) * np.int32(records.itemsize)
    return _binary(bounds, records.view(np.uint8))


def _huge_ordinals(texts: pa.Array) -> pa.Array:
    """From what `hex` gives."""
    sizes = pc.binary_length(texts).to_numpy().astype(">u4")
    sized = join(_fixed_width(sizes), texts)
    positive, is_negative = join(HUGE_POSITIVE, sized), pc.starts_with(texts, "-")
    if not is_negative.true_count:
        return positive
    return pc.if_else(is_negative, join(HUGE_NEGATIVE, reversed_order(sized)), positive)


def _ordinal(key: Any, closed: bool = False) -> bytes:
    """The same bytes as the kernels above give, for keys that have no column type."""
    if key is None:
        return NONE
    if isinstance(key, str):
        text = key.encode("utf-8", "surrogatepass")
        return _close(STRING, text) if closed else text
    if isinstance(key, bytes):
        return _close(BYTES, key)
    if isinstance(key, tuple):
        return b"".join([TUPLE, *(_ordinal(item, closed=True) for item in key), END])
    if isinstance(key, numbers.Integral | np.bool_):
        return _number_ordinal(int(key))
    if isinstance(key, float | np.float32 | np.float16):
        if key != key:
            raise BadKeyError("NaN cannot be a key, since it does not equal itself. Use None.")
        return _number_ordinal(float(key))
    hint = "Use a tuple" if isinstance(key, list | set | frozenset | dict) else "Convert it to one"
    raise BadKeyError(
        f"The {type(key).__name__} {key!r:.80} cannot be a key. Keys are None, int, float, "
        f"str, bytes and tuples of those. {hint}."
    )


def _close(tag: bytes, string: bytes) -> bytes:
    for plain, escaped in ESCAPES:
        string = string.replace(plain, escaped)
    return tag + string + END


def _number_ordinal(number: float) -> bytes:
    if not -SIGN <= number < SIGN:
        text = b"" if abs(number) == float("inf") else hex(int(number)).encode()
        sized = (len(text) or 2**32 - 1).to_bytes(4) + text
        if number > 0:
            return HUGE_POSITIVE + sized
        return HUGE_NEGATIVE + bytes(255 - byte for byte in sized)
    nearest = number + 0.0
    bits = int.from_bytes(struct.pack(">d", nearest))
    head = NUMBER + (bits ^ (2 * SIGN - 1 if bits & SIGN else SIGN)).to_bytes(8)
    return head + (EXACT + int(number) - int(nearest)).to_bytes(2)
