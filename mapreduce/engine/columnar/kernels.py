"""Sort a column of ordinals, or of small numbers. Every sort here is stable."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import default_rng
from numpy.typing import NDArray

from mapreduce.engine.columnar.columns import Rows
from mapreduce.engine.columnar.hashing import SMALL, number_groups
from mapreduce.engine.columnar.words import leading_words

SAMPLE = 16_384
MAX_RADIX_PASSES = 6


def sort_rows(ordinals: pa.Array) -> Rows:
    """The rows in order of their ordinals."""
    return sort_codes(rank_groups(ordinals)[0]) if repeats(ordinals) else _radix_sort(ordinals)


def rank_groups(ordinals: pa.Array) -> tuple[NDArray[np.int32], Rows]:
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


def differs_from_previous(column: pa.Array) -> NDArray[np.bool_]:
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
    """Sort numbers made of a few leading bytes and the row, then do the same among ties."""
    order = np.arange(len(ordinals))
    places, runs, depth = order.copy(), np.zeros(len(ordinals), np.uint64), 0
    for _ in range(MAX_RADIX_PASSES):
        if len(places) < SMALL:
            break
        row_bits, run_bits = len(places).bit_length(), int(runs[-1]).bit_length()
        packed, depth = leading_words(ordinals, depth)
        depth += (64 - row_bits - run_bits) // 8
        packed >>= np.uint64(run_bits + row_bits)
        packed <<= np.uint64(row_bits)
        if run_bits:
            packed |= runs << np.uint64(64 - run_bits)
        packed |= np.arange(len(places), dtype=np.uint32)
        packed.sort()
        follows_tie = np.append(False, (packed[1:] ^ packed[:-1]) >> np.uint64(row_bits) == 0)
        packed &= np.uint64((1 << row_bits) - 1)
        moved = packed.view(np.int64)
        order[places] = order[places].take(moved)
        tied = np.flatnonzero(follows_tie | np.append(follows_tie[1:], False))
        ordinals, places = ordinals.take(moved[tied]), places[tied]
        open_rows, runs = _unsettled(ordinals, follows_tie[tied])
        if len(runs) < len(places):
            ordinals, places = ordinals.filter(open_rows), places[open_rows]
    order[places] = order[places][pc.array_sort_indices(ordinals).to_numpy()]
    return order


def _unsettled(
    tied: pa.Array, follows_tie: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.uint64]]:
    """Which rows are in a run of ties whose ordinals are not all equal, and those runs' numbers."""
    runs = np.cumsum(~follows_tie, dtype=np.int32)
    is_open = np.zeros(len(runs) + 1, np.bool_)
    is_open[runs[differs_from_previous(tied) & follows_tie]] = True
    rows = is_open[runs]
    return rows, np.cumsum(~follows_tie[rows], dtype=np.uint64)
