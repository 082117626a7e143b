"""The orders in which pairs can reach a reducer."""

from collections.abc import Callable, Iterator
from functools import cmp_to_key
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Indices, Order, Pairs
from mapreduce.api.steps import Step
from mapreduce.engine.columnar import keys
from mapreduce.engine.columnar.columns import concat, decode, encode
from mapreduce.engine.columnar.hashing import number_groups
from mapreduce.engine.columnar.kernels import rank_groups, repeats, sort_codes, sort_rows
from mapreduce.engine.columnar.pairs import pairs_of, rows_within, take_in_batches
from mapreduce.engine.task import JOB_ERRORS, Task, show
from mapreduce.protocol import Position

KEYS_AT_ONCE = 16_384


def order_of(step: Step) -> Order:
    if step.order:
        return step.order
    if step.comparator:
        return ComparatorOrder(step.comparator, step.descending)
    if step.sort_key or step.group_key or step.descending:
        return RankedOrder(step.sort_key, step.group_key, step.descending)
    return KeyOrder()


def map_keys(function: Callable[[Any], Any], column: pa.Array, phase: str, task: Task) -> pa.Array:
    """A column of what a user's function gives for each key, which must itself be a valid key."""
    parts = []
    for start in range(0, len(column), KEYS_AT_ONCE):
        results, key = [], None
        try:
            for key in decode(column.slice(start, KEYS_AT_ONCE)):
                results.append(keys.checked(function(key)))
        except JOB_ERRORS as error:
            raise task.blame(phase, error, Position(key=show(key))) from None
        parts.append(encode(results))
    return concat(parts)


class KeyOrder(Order):
    """Ascending by key. Subclasses sort by other bytes."""

    def ranks(self, pairs: Pairs) -> pa.Array:
        return keys.ordinals(pairs.column("key"))

    def sort(self, pairs: Pairs, task: Task) -> Indices:
        return sort_rows(self.ranks(pairs))

    def arrange(self, pairs: Pairs, task: Task) -> Iterator[Pairs]:
        ranks, column = self.ranks(pairs), pairs.column("key")
        if pairs.num_columns > 2 or not keys.has_one_form(column.type) or not repeats(ranks):
            return take_in_batches(pairs, sort_rows(ranks), task.batch_bytes)
        # Repeating each key is quicker than fetching it from all over the buffer.
        groups, firsts = rank_groups(ranks)
        rows, step = sort_codes(groups), rows_within(pairs, task.batch_bytes)
        groups = np.repeat(np.arange(len(firsts), dtype=np.int32), np.bincount(groups))
        distinct, values = column.take(firsts), pairs.column("value")
        return (
            pairs_of(distinct.take(groups[at : at + step]), values.take(rows[at : at + step]))
            for at in range(0, len(rows), step)
        )

    def at(self, pairs: Pairs, row: int, task: Task) -> Any:
        return self.ranks(pairs.slice(row, 1))[0].as_py()

    def comparables(self, pairs: Pairs, task: Task) -> Callable[[int], Any]:
        ranks = self.ranks(pairs)
        return lambda row: ranks[row].as_py()


class RankedOrder(KeyOrder):
    """By grouping key, then sort key, then key. The functions run once, before the shuffle."""

    def __init__(
        self,
        sort_key: Callable[[Any], Any] | None,
        group_key: Callable[[Any], Any] | None,
        descending: bool,
    ) -> None:
        self._sort_key, self._group_key, self._descending = sort_key, group_key, descending

    def prepare(self, pairs: Pairs, task: Task) -> Pairs:
        criteria = [column := pairs.column("key")]
        if self._sort_key:
            criteria.insert(0, map_keys(self._sort_key, column, "sort_key", task))
        if self._group_key:
            criteria.insert(0, map_keys(self._group_key, column, "group_key", task))
            pairs = pairs.append_column("group", criteria[0])
        ranks = keys.join(*(keys.ordinals(criterion, closed=True) for criterion in criteria))
        return pairs.append_column(
            "rank", keys.reversed_order(ranks) if self._descending else ranks
        )

    def ranks(self, pairs: Pairs) -> pa.Array:
        return pairs.column("rank")

    def of_groups(self) -> Order:
        return RankedOrder(None, None, self._descending) if self._group_key else self


class ComparatorOrder(Order):
    """By a user's comparison. Different keys that it calls equal stay separate, in key order."""

    def __init__(self, comparator: Callable[[Any, Any], int], descending: bool) -> None:
        self._comparator, self._sign = comparator, -1 if descending else 1

    def sort(self, pairs: Pairs, task: Task) -> Indices:
        ordinals = keys.ordinals(pairs.column("key"))
        groups, firsts = number_groups(ordinals)
        comparables = self._comparables(pairs.column("key").take(firsts), task)
        places = np.empty(len(firsts), np.int32)
        places[sorted(range(len(firsts)), key=comparables.__getitem__)] = np.arange(len(firsts))
        return sort_codes(places[groups])

    def at(self, pairs: Pairs, row: int, task: Task) -> Any:
        return self._comparables(pairs.column("key").slice(row, 1), task)[0]

    def _comparables(self, column: pa.Array, task: Task) -> list[Any]:
        def compare(left: tuple[Any, bytes], right: tuple[Any, bytes]) -> int:
            try:
                verdict = self._comparator(left[0], right[0])
                if isinstance(verdict, bool):
                    raise TypeError(
                        "A comparator returns a number below, at or above 0, not a bool."
                    )
                before, after = (verdict < 0, verdict > 0)
            except JOB_ERRORS as error:
                raise task.blame("comparator", error, Position(key=show(left[0]))) from None
            if not (before or after):
                before, after = left[1] < right[1], left[1] > right[1]
            return self._sign * (int(after) - int(before))

        task.report()
        tagged = zip(decode(column), decode(keys.ordinals(column)), strict=True)
        return list(map(cmp_to_key(compare), tagged))
