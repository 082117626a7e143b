"""Hash a column of ordinals, to partition it or to find its groups."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapreduce.engine.columnar.columns import Rows
from mapreduce.engine.columnar.words import Numbers, Words, stretches

Groups = NDArray[np.int32]

SMALL = 1024  # below this many rows, fewer calls beat a better algorithm
PROBED_ROWS = 4096
MAX_HASHED_BYTES = 64  # a longer key is worth a call of its own
MAX_EXACT_BYTES = 7  # with its length, such a key fits in its hash, so no two of them collide

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def hashes(ordinals: pa.Array) -> Numbers:
    """64 well-mixed bits for each ordinal, the same in every process and on every machine."""
    mixed = np.empty(len(ordinals), np.uint64)
    for rows in stretches(len(ordinals)):
        mixed[rows] = _hashes(ordinals[rows])
    return mixed


def _hashes(ordinals: pa.Array) -> Numbers:
    words = Words(ordinals)
    mixed = _stirred(words.at(0) ^ words.lengths.astype(np.uint64))
    rows = np.flatnonzero(words.lengths > 8)
    for depth in range(8, MAX_HASHED_BYTES, 8):
        if not len(rows):
            break
        mixed[rows] = _stirred(_stirred(mixed[rows]) ^ words.at(depth, rows))
        rows = rows[words.lengths[rows] > depth + 8]
    if len(rows):
        mixed[rows] ^= np.fromiter(map(zlib.crc32, ordinals.take(rows).to_pylist()), np.uint64)
    return _stirred(mixed)


def _stirred(numbers: Numbers) -> Numbers:
    """One to one, in place."""
    numbers ^= numbers >> _HALF
    numbers *= _ODD
    return numbers


def number_groups(ordinals: pa.Array) -> tuple[Groups, Rows]:
    """Each row's group, numbered by first appearance, and each group's first row.

    Arrow's hash table is quick while it fits the cache, and then waits for memory at every row.
    So it only removes the repeats within each stretch of rows, and numpy matches up what is left.
    """
    if len(ordinals) > 4 * PROBED_ROWS and len(ordinals[:PROBED_ROWS].unique()) > 0.9 * PROBED_ROWS:
        return _by_hash(ordinals)
    if len(parts := stretches(len(ordinals))) <= 1:
        return _by_table(ordinals)[:2]
    groups = np.empty(len(ordinals), np.int32)
    all_firsts, all_distinct, count = [], [], 0
    for rows in parts:
        local, firsts, distinct = _by_table(ordinals[rows])
        np.add(local, count, out=groups[rows])
        all_firsts.append((firsts + rows.start).astype(np.int32))
        all_distinct.append(distinct)
        count += len(firsts)
    merged, firsts = _by_hash(pa.concat_arrays(all_distinct))
    for rows in parts:
        groups[rows] = merged.take(groups[rows])
    return groups, np.concatenate(all_firsts).take(firsts).astype(np.int64)


def _by_table(ordinals: pa.Array) -> tuple[Groups, Rows, pa.Array]:
    encoded = ordinals.dictionary_encode()
    groups = encoded.indices.to_numpy()
    newest = np.maximum.accumulate(groups)
    firsts = np.flatnonzero(np.append(True, newest[1:] != newest[:-1]))
    return groups, firsts, encoded.dictionary


def _by_hash(ordinals: pa.Array) -> tuple[Groups, Rows]:
    equals = _first_equal(hashes(ordinals))
    is_first = equals == np.arange(len(equals), dtype=np.int32)
    is_long = pc.binary_length(ordinals).to_numpy() > MAX_EXACT_BYTES
    doubtful = np.flatnonzero((is_long | is_long[equals]) & ~is_first)
    for rows in map(doubtful.__getitem__, stretches(len(doubtful))):
        if not ordinals.take(rows).equals(ordinals.take(equals[rows])):
            return _by_table(ordinals)[:2]  # two keys have one hash
    numbers = np.cumsum(is_first, dtype=np.int32)
    numbers -= 1
    return numbers[equals], np.flatnonzero(is_first)


def _first_equal(numbers: Numbers) -> Groups:
    """For each row, the first row with its number. Rows that lose their slot get another table."""
    bits = len(numbers).bit_length()
    shift = np.uint64(64 - bits)
    table, firsts = np.full(1 << bits, len(numbers), np.int32), np.empty(len(numbers), np.int32)
    lost = np.empty(len(numbers), np.bool_)
    for rows in stretches(len(numbers)):
        slots = (numbers[rows] >> shift).view(np.int64)
        np.minimum.at(table, slots, np.arange(rows.start, rows.stop, dtype=np.int32))
        firsts[rows] = table.take(slots)
        lost[rows] = numbers.take(firsts[rows]) != numbers[rows]
    del table
    if len(losers := np.flatnonzero(lost)):
        firsts[losers] = losers[_first_equal(_stirred(numbers[losers]))]
    return firsts
