"""What may be a key, and each key's ordinal: bytes that sort and compare as the key does.

Equal keys, such as 1, 1.0 and True, have one ordinal whatever column they are in, so grouping,
sorting and partitioning deal in ordinals alone. A string's ordinal is its UTF-8, at no cost.
Other ordinals start with a byte that UTF-8 never uses, which gives mixed types their order:
strings, numbers, bytes, tuples, None.
"""

import numbers
import struct
import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapreduce.engine.columnar import columns

STRING, NUMBER, BYTES, TUPLE, NONE = b"\x01", b"\xf9", b"\xfa", b"\xfb", b"\xfc"
END, ESCAPED_END = b"\x00", b"\x00\xff"

SIGN = 1 << 63
# A number is its nearest float, then its distance from that float, which for 64 bits is small.
EXACT = 1 << 15
_NUMBER_LAYOUT = np.dtype([("tag", "S1"), ("nearest", ">u8"), ("distance", ">u2")])
_LARGEST_FLOAT = int(sys.float_info.max)


class BadKeyError(TypeError):
    """Job code gave a key that cannot be grouped and sorted."""


def checked(key: Any) -> Any:
    """The key itself, if it may be one."""
    kind = type(key)
    if kind is tuple:
        for item in key:
            if type(item) is not str and type(item) is not int:
                checked(item)
    elif kind not in columns.ATOMS or key != key:
        _ordinal(key)
    return key


def ordinals(keys: pa.Array, closed: bool = False) -> pa.Array:
    """A binary column. A `closed` ordinal is the prefix of no other, so more may follow it."""
    kind = keys.type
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
        return _number_ordinals(keys.to_numpy(zero_copy_only=False))
    if columns.marker(kind) == "(0)":
        return join(TUPLE, *(ordinals(field, closed=True) for field in keys.flatten()), END)
    if columns.marker(kind) == columns.WHICH and len(keys):
        rows, parts = zip(*columns.alternatives(keys), strict=True)
        places = np.empty(len(keys), np.int64)
        places[np.concatenate(rows)] = np.arange(len(keys))
        return pa.concat_arrays([ordinals(part, closed) for part in parts]).take(places)
    return pa.array([_ordinal(key, closed) for key in columns.decode(keys)], pa.binary())


def join(*parts: pa.Array | bytes) -> pa.Array:
    return pc.binary_join_element_wise(*parts, b"")


def layout(strings: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """The offsets, from 0, and the bytes of a binary column."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, strings.offset * 4)
    content = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    return (bounds - bounds[0] if bounds[0] else bounds), content


def reversed_order(closed: pa.Array) -> pa.Array:
    bounds, content = layout(closed)
    return _binary(bounds, ~content)


def _binary(bounds: NDArray[np.int32], content: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def _closed(tag: bytes, strings: pa.Array) -> pa.Array:
    if not layout(strings)[1].all():
        strings = pc.replace_substring(strings, END, ESCAPED_END)
    return join(tag, strings, END)


def _number_ordinals(values: NDArray[Any]) -> pa.Array:
    nearest = values + 0.0  # which also turns -0.0 into 0.0
    records = np.empty(len(values), _NUMBER_LAYOUT)
    records["tag"], records["distance"] = NUMBER, EXACT
    if values.dtype == np.int64:
        # Modulo 2**64, since the nearest float may be 2**63.
        rounded = np.abs(nearest).astype(np.uint64).view(np.int64) * np.sign(values)
        records["distance"] = values - rounded + EXACT
    elif np.isnan(nearest).any():
        checked(float("nan"))
    bits = nearest.view(np.int64)
    records["nearest"] = (bits ^ ((bits >> 63) | -SIGN)).view(np.uint64)
    bounds = np.arange(len(values) + 1, dtype=np.int32) * _NUMBER_LAYOUT.itemsize
    return _binary(bounds, records.view(np.uint8))


def _ordinal(key: Any, closed: bool = False) -> bytes:
    """The same bytes as the kernels above give, for keys that have no column type."""
    if key is None:
        return NONE
    if isinstance(key, str):
        text = key.encode("utf-8", "surrogatepass")
        return STRING + text.replace(END, ESCAPED_END) + END if closed else text
    if isinstance(key, bytes):
        return BYTES + key.replace(END, ESCAPED_END) + END
    if isinstance(key, tuple):
        return b"".join([TUPLE, *(_ordinal(item, closed=True) for item in key), END])
    if isinstance(key, numbers.Integral | np.bool_):
        nearest = float(max(-_LARGEST_FLOAT, min(int(key), _LARGEST_FLOAT)))
        return _number_ordinal(nearest, int(key) - int(nearest))
    if isinstance(key, float | np.float32 | np.float16):
        if key != key:
            raise BadKeyError("NaN cannot be a key, since it does not equal itself. Use None.")
        return _number_ordinal(float(key) + 0.0, 0)
    hint = "Use a tuple" if isinstance(key, list | set | frozenset | dict) else "Convert it to one"
    raise BadKeyError(
        f"The {type(key).__name__} {key!r:.80} cannot be a key. Keys are None, int, float, "
        f"str, bytes and tuples of those. {hint}."
    )


def _number_ordinal(nearest: float, distance: int) -> bytes:
    (bits,) = struct.unpack(">Q", struct.pack(">d", nearest))
    head = NUMBER + (bits ^ (2 * SIGN - 1 if bits & SIGN else SIGN)).to_bytes(8)
    if abs(distance) < EXACT - 1:
        return head + (EXACT + distance).to_bytes(2)
    size = (abs(distance).bit_length() + 7) // 8
    far = b"\xff\xff" + size.to_bytes(4) + abs(distance).to_bytes(size)
    return head + (far if distance > 0 else bytes(255 - byte for byte in far))
