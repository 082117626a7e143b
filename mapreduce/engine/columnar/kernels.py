"""Sort a column of ordinals, or of small numbers. Every sort here is stable."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import default_rng
from numpy.typing import NDArray

from mapreduce.engine.columnar.columns import Rows
from mapreduce.engine.columnar.hashing import SMALL, number_groups
from mapreduce.engine.columnar.words import Words, stretches

Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]

SAMPLE = 16_384
MAX_RADIX_PASSES = 6


def sort_rows(ordinals: pa.Array) -> Rows:
    """The rows in order of their ordinals."""
    return sort_codes(rank_groups(ordinals)[0]) if repeats(ordinals) else _radix_sort(ordinals)


def rank_groups(ordinals: pa.Array) -> tuple[Codes, Rows]:
    """Each row's group, numbered in order of the ordinals, and each group's first row."""
    groups, firsts = number_groups(ordinals)
    order = _radix_sort(ordinals.take(firsts))
    ranks = np.empty(len(firsts), np.int32)
    ranks[order] = np.arange(len(ranks))
    return ranks.take(groups), firsts[order]


def sort_codes(codes: NDArray[Any]) -> Rows:
    """An argsort of natural numbers below 2**31."""
    if not len(codes) or codes.max() < 256:
        return np.argsort(codes.astype(np.uint8), kind="stable")  # one counting pass
    # Numpy sorts values far faster than indices, so each value carries its row.
    packed: Rows = np.left_shift(codes, 32, dtype=np.int64)
    packed |= np.arange(len(codes), dtype=np.int32)
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def differs_from_previous(column: pa.Array) -> Mask:
    differs = np.ones(len(column), np.bool_)
    differs[1:] = pc.not_equal(column[1:], column[:-1]).to_numpy(zero_copy_only=False)
    return differs


def repeats(ordinals: pa.Array) -> bool:
    """Whether a sample suggests that grouping first would leave far fewer keys to sort."""
    if len(ordinals) < SMALL:
        return False
    count = min(SAMPLE, len(ordinals) // 8)
    # Evenly spaced rows would miss the repeats of an input that is itself periodic.
    sample = ordinals.take(default_rng(0).choice(len(ordinals), count, replace=False))
    # Were each key there three times, about this many would be sampled twice over.
    return count - len(sample.unique()) > max(count * count // len(ordinals), 2)


def _radix_sort(ordinals: pa.Array) -> Rows:
    """Sort by a few leading bytes, then by the next few among the rows that are still tied."""
    if len(ordinals) < SMALL:
        return _compare_sort(ordinals)
    words, order = Words(ordinals), np.arange(len(ordinals), dtype=np.int32)
    places = rows = order.copy()  # where in `order` the unsettled rows are, and which they are
    runs, depth = np.zeros(len(rows), np.int32), 0
    for _ in range(MAX_RADIX_PASSES):
        rows, follows_tie, depth = _sort_within(runs, words, rows, depth)
        order[places] = rows
        tied = follows_tie | np.append(follows_tie[1:], False)
        tied[tied] = _in_unequal_runs(ordinals, rows[tied], follows_tie[tied])
        rows, places, runs = rows[tied], places[tied], np.cumsum(~follows_tie[tied], dtype=np.int32)
        if len(rows) < SMALL:
            break
    del words, runs
    order[places] = rows[_compare_sort(ordinals.take(rows))]
    return order.astype(np.int64)


def _compare_sort(ordinals: pa.Array) -> Rows:
    rows: Rows = pc.array_sort_indices(ordinals).to_numpy().view(np.int64)
    return rows


def _sort_within(runs: Codes, words: Words, rows: Codes, depth: int) -> tuple[Codes, Mask, int]:
    """Sort numbers made of the run, some bytes from `depth` on, and the place.

    Returns the rows in order, which of them tie with the one before, and the depth reached.
    """
    place_bits, run_bits = len(runs).bit_length(), int(runs[-1]).bit_length()
    packed, depth = words.leading(depth, rows)
    for part in stretches(len(runs)):
        packed[part] = packed[part] >> (run_bits + place_bits) << place_bits
        packed[part] |= np.arange(part.start, part.stop, dtype=np.uint64)
        if run_bits:
            packed[part] |= runs[part].astype(np.uint64) << (64 - run_bits)
    packed.sort()
    moved = packed.astype(np.int32)
    moved &= (1 << place_bits) - 1
    packed >>= place_bits
    follows_tie = np.append(False, packed[1:] == packed[:-1])
    del packed
    return rows[moved], follows_tie, depth + (64 - place_bits - run_bits) // 8


def _in_unequal_runs(ordinals: pa.Array, rows: Codes, follows_tie: Mask) -> Mask:
    """A run of ties whose ordinals are all equal is in order already."""
    runs = np.cumsum(~follows_tie, dtype=np.int32)
    is_unequal = np.zeros(len(runs) + 1, np.bool_)
    for part in stretches(len(rows)):
        part = slice(max(part.start - 1, 0), part.stop)
        differs = differs_from_previous(ordinals.take(rows[part])) & follows_tie[part]
        is_unequal[runs[part][1:][differs[1:]]] = True
    return is_unequal[runs]
