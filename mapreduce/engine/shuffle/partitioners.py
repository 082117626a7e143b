"""Which reducer each key goes to."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Indices, Order, Pairs, Partitioner
from mapreduce.api.steps import Step
from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.hashing import hashes, number_groups
from mapreduce.engine.columnar.keys import checked, ordinals
from mapreduce.engine.columnar.pairs import concat, group_keys, of_keys
from mapreduce.engine.columnar.words import Words
from mapreduce.engine.shuffle.orders import KeyOrder, map_keys
from mapreduce.engine.shuffle.sampling import quantiles
from mapreduce.engine.task import Task


def partitioner_of(step: Step, order: Order, samples: list[Pairs], task: Task) -> Partitioner:
    if isinstance(step.partitioner, Partitioner):
        return step.partitioner
    if callable(step.partitioner):
        return FunctionPartitioner(step.partitioner)
    if step.boundaries:
        with task.blaming("partition"):
            given = of_keys(columns.encode(list(map(checked, step.boundaries))))
        return RangePartitioner(order, given, task)
    if step.partitioner is None:
        return HashPartitioner()
    return RangePartitioner(order, quantiles(samples, order.of_groups(), task), task)


class HashPartitioner(Partitioner):
    def assign(self, pairs: Pairs, partitions: int, task: Task) -> Indices:
        if partitions == 1:
            return np.zeros(pairs.num_rows, np.int64)
        # The low half, since grouping uses the high bits, and should find them evenly spread.
        low_halves = hashes(ordinals(group_keys(pairs))).view(np.int64) & 0xFFFFFFFF
        return low_halves * partitions >> 32


class FunctionPartitioner(Partitioner):
    def __init__(self, function: Callable[[Any, int], int]) -> None:
        self._function = function

    def assign(self, pairs: Pairs, partitions: int, task: Task) -> Indices:
        def partition(key: Any) -> int:
            chosen = self._function(key, partitions)
            if not (isinstance(chosen, int | Integral) and 0 <= chosen < partitions):
                raise ValueError(
                    f"The partitioner returned {chosen!r:.80}, but the reducers are numbered 0 to "
                    f"{partitions - 1}. Set `reducers`, or use its second argument."
                )
            return int(chosen)

        keys = group_keys(pairs)
        groups, firsts = number_groups(ordinals(keys))
        chosen: Indices = map_keys(partition, keys.take(firsts), "partition", task).to_numpy()
        return chosen[groups]


class RangePartitioner(Partitioner):
    """Each boundary is the first key of a range, so parts joined in order are sorted."""

    def __init__(self, order: Order, boundaries: "Pairs | None", task: Task) -> None:
        self._order = order.of_groups()
        self._regroups = self._order is not order
        self._boundaries = None if boundaries is None else self._order.prepare(boundaries, task)

    def assign(self, pairs: Pairs, partitions: int, task: Task) -> Indices:
        assigned = np.zeros(pairs.num_rows, np.int64)
        if self._boundaries is None:
            return assigned
        if self._regroups:
            pairs = self._order.prepare(of_keys(group_keys(pairs)), task)
        else:
            pairs = pairs.set_column(1, "value", pa.nulls(pairs.num_rows))
        doubtful = np.arange(pairs.num_rows)
        if isinstance(self._order, KeyOrder):  # eight bytes settle most keys
            edges = np.sort(Words(self._order.ranks(self._boundaries)).at(0))
            words = Words(self._order.ranks(pairs)).at(0)
            assigned = np.searchsorted(edges, words)
            doubtful = np.flatnonzero(edges.take(assigned, mode="clip") == words)
            pairs = pairs.take(doubtful)
        if len(doubtful):
            # Sorted in among the keys, the boundaries cut them into ranges, under any order.
            rows = self._order.sort(concat([self._boundaries, pairs]), task) - len(self._boundaries)
            is_key = rows >= 0
            assigned[doubtful[rows[is_key]]] = np.cumsum(~is_key)[is_key]
        return assigned
