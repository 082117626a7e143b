"""The partition that Hadoop, or madoop, gives each key."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapreduce.api.phases import Indices
from mapreduce.engine.columnar.words import layout
from mapreduce.streaming.columns.lines import LF, Fields, joined
from mapreduce.streaming.key_specs import KeyFields

try:  # for short keys, Python's own MD5 is three times as fast as OpenSSL's
    from _md5 import md5  # type: ignore[import-not-found]
except ImportError:
    from hashlib import md5

FACTOR = 31
INVERSE = pow(FACTOR, -1, 2**32)

Hashes = NDArray[np.uint32]


class _Polynomial:
    """Java's `h = 31 * h + unit` in 32 bits, over any stretches of one array.

    With unit i divided by 31 to the power i, a stretch's hash is a difference of two running
    sums, scaled. So the work is a few passes over the array, however long a key is.
    """

    def __init__(self, units: NDArray[Any]) -> None:
        self._powers = _powers(FACTOR, len(units) + 1)
        terms = _powers(INVERSE, len(units) + 1)
        terms[0] = 0
        terms[1:] *= units.astype(np.uint32)
        self._sums = np.cumsum(terms, dtype=np.uint32, out=terms)

    def extend(self, hashes: Hashes, starts: NDArray[Any], ends: NDArray[Any]) -> Hashes:
        stretches = (self._sums[ends] - self._sums[starts]) * self._powers[ends]
        extended: Hashes = hashes * self._powers[ends - starts] + stretches
        return extended


def _powers(base: int, count: int) -> Hashes:
    powers, known = np.ones(count, np.uint32), 1
    while known < count:
        more = min(known, count - known)
        np.multiply(powers[:more], np.uint32(pow(base, known, 2**32)), powers[known : known + more])
        known += more
    return powers


def hadoop_partitions(keys: pa.Array, by: KeyFields | None, partitions: int) -> Indices:
    if by is None:
        bounds, content = layout(keys)
        polynomial = _Polynomial(content.view(np.int8))
        hashes = polynomial.extend(np.ones(len(keys), np.uint32), bounds[:-1], bounds[1:])
    else:
        # Hadoop makes a Java string of the key first, which replaces what is not UTF-8.
        hashes = _field_hashes(joined(keys, b"\n").decode(errors="replace"), len(keys), by)
    return ((hashes & np.uint32(0x7FFFFFFF)) % np.uint32(partitions)).astype(np.int64)


def _field_hashes(lines: str, count: int, by: KeyFields) -> Hashes:
    hashes = np.zeros(count, np.uint32)
    if not by.specs:
        units = np.frombuffer(lines.encode("utf-16-le"), "<u2")
        ends = np.flatnonzero(units == LF)
        return _Polynomial(units).extend(hashes, np.append(0, ends[:-1] + 1), ends)
    fields = Fields(lines.encode(), by.separator)
    polynomial = _Polynomial(np.frombuffer(fields.data, np.int8))
    for spec in by.specs:
        hashes = polynomial.extend(hashes, *fields.span(spec))
    return hashes


def md5_partitions(keys: pa.Array, partitions: int) -> Indices:
    """A key's final tab is not hashed."""
    encoded = keys.dictionary_encode()
    distinct = joined(encoded.dictionary, b"\r").replace(b"\t\r", b"\r").split(b"\r")[:-1]
    digests = b"".join([md5(key).digest() for key in distinct])
    remainders = np.zeros(len(distinct), np.int64)
    for word in np.frombuffer(digests, ">u4").reshape(-1, 4).T:
        remainders = ((remainders << 32) + word) % partitions
    chosen: Indices = remainders[encoded.indices.to_numpy()]
    return chosen
