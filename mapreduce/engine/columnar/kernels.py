"""Sort, group and hash a column of ordinals."""

import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapreduce.engine.columnar.columns import Rows
from mapreduce.engine.columnar.keys import layout

SMALL = 256  # below this many rows, fewer calls beat a better algorithm
SAMPLE = 4096
MAX_HASHED_BYTES = 64  # a longer key is worth a call of its own

_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def sort_rows(ordinals: pa.Array) -> Rows:
    """The rows in order of their ordinals. Stable."""
    if len(ordinals) < SMALL:
        return _compare_sort(ordinals)
    if not _repeats(ordinals):
        return _prefix_sort(ordinals)
    encoded = ordinals.dictionary_encode()
    ranks = np.empty(len(encoded.dictionary), np.int32)
    ranks[_prefix_sort(encoded.dictionary)] = np.arange(len(ranks))
    return sort_codes(ranks[encoded.indices.to_numpy()])


def sort_codes(codes: NDArray[Any]) -> Rows:
    """A stable argsort of small natural numbers. Numpy sorts values far faster than indices."""
    packed = codes.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(codes), dtype=np.int32)
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def number_groups(ordinals: pa.Array) -> tuple[NDArray[np.int32], Rows]:
    """Each row's group, numbered by first appearance, and each group's first row."""
    encoded = ordinals.dictionary_encode()
    groups = encoded.indices.to_numpy()
    newest = np.maximum.accumulate(groups)
    return groups, np.flatnonzero(np.concatenate([[True], newest[1:] != newest[:-1]]))


def differs_from_previous(column: pa.Array) -> NDArray[np.bool_]:
    differs = np.ones(len(column), np.bool_)
    differs[1:] = pc.not_equal(column[1:], column[:-1]).to_numpy(zero_copy_only=False)
    return differs


def hashes(ordinals: pa.Array) -> NDArray[np.uint64]:
    """32 well-mixed bits for each ordinal, the same in every process and on every machine."""
    words = _Words(ordinals)
    mixed = (words.lengths.astype(np.uint64) ^ words.at(0)) * _ODD
    rows = np.flatnonzero(words.lengths > 8)
    long = rows[words.lengths[rows] > MAX_HASHED_BYTES]
    for depth in range(8, MAX_HASHED_BYTES, 8):
        if not len(rows := rows[words.lengths[rows] > depth]):
            break
        mixed[rows] = (_folded(mixed[rows]) ^ words.at(depth, rows)) * _ODD
    if len(long):
        mixed[long] = list(map(zlib.crc32, ordinals.take(long).to_pylist()))
    return _folded(_folded(mixed) * _ODD) * _ODD >> np.uint64(32)


def _folded(mixed: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return mixed ^ (mixed >> np.uint64(32))


class _Words:
    """Reads eight bytes of every ordinal at a time, as numbers that sort as the bytes do."""

    def __init__(self, ordinals: pa.Array) -> None:
        bounds, content = layout(ordinals)
        self.starts, self.lengths = bounds[:-1], np.diff(bounds)
        padded = np.concatenate([content, np.zeros(8, np.uint8)])
        self._at_each_byte = np.ndarray(len(content) + 1, ">u8", padded.data, strides=(1,))

    def at(self, depth: int, rows: Rows | slice = slice(None)) -> NDArray[np.uint64]:
        """Bytes past an ordinal's end read as zero. No ordinal in `rows` ends before `depth`."""
        words = self._at_each_byte[self.starts[rows] + depth].astype(np.uint64)
        words &= _FIRST_BYTES.take(self.lengths[rows] - depth, mode="clip")
        return words


def _repeats(ordinals: pa.Array) -> bool:
    sample = ordinals.take(np.arange(0, len(ordinals), len(ordinals) // SAMPLE + 1))
    return len(sample.unique()) < 0.9 * len(sample)


def _compare_sort(ordinals: pa.Array) -> Rows:
    rows: Rows = pc.array_sort_indices(ordinals).to_numpy().view(np.int64)
    return rows


def _prefix_sort(ordinals: pa.Array) -> Rows:
    """Sort numbers made of a few leading bytes and the row, then settle what is still tied."""
    row_bits = np.uint64(len(ordinals).bit_length())
    packed = _leading_words(ordinals) >> row_bits << row_bits
    packed |= np.arange(len(ordinals), dtype=np.uint32)
    packed.sort()
    tied = (packed[1:] ^ packed[:-1]) >> row_bits == 0
    packed &= (np.uint64(1) << row_bits) - np.uint64(1)
    order = packed.view(np.int64)
    places = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
    if len(places):
        contenders = ordinals.take(order[places])
        follows_tie = np.append(False, tied)[places]
        run = np.cumsum(~follows_tie, dtype=np.int32)
        unsettled = np.zeros(run[-1] + 1, np.bool_)
        unsettled[run[differs_from_previous(contenders) & follows_tie]] = True
        chosen = unsettled[run]
        places = places[chosen]
        order[places] = order[places][_compare_sort(contenders.filter(chosen))]
    return order


def _leading_words(ordinals: pa.Array) -> NDArray[np.uint64]:
    """Eight bytes of each ordinal, after the prefix that all of them share."""
    extremes = pc.min_max(ordinals).as_py()
    least, most = extremes["min"], extremes["max"]
    shared = next((i for i, byte in enumerate(least) if byte != most[i]), len(least))
    return _Words(ordinals).at(shared)
