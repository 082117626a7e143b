"""Which reducer each key goes to."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Indices, Order, Pairs, Partitioner
from mapreduce.api.steps import Step
from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.kernels import hashes, number_groups
from mapreduce.engine.columnar.keys import checked, ordinals
from mapreduce.engine.columnar.pairs import concat, group_keys, pairs_of
from mapreduce.engine.shuffle.orders import map_keys
from mapreduce.engine.task import Task

SAMPLED_KEYS = 20_000  # by all tasks together
MIN_KEYS_PER_TASK = 10


def partitioner_of(step: Step, order: Order, samples: list[Pairs], task: Task) -> Partitioner:
    if isinstance(step.partitioner, Partitioner):
        return step.partitioner
    if callable(step.partitioner):
        return FunctionPartitioner(step.partitioner)
    if step.boundaries:
        with task.blaming("partition"):
            given = _of_keys(columns.encode(list(map(checked, step.boundaries))))
        return RangePartitioner(order, given, task)
    if step.partitioner is None:
        return HashPartitioner()
    return RangePartitioner(order, _quantiles(samples, order.of_groups(), task), task)


class HashPartitioner(Partitioner):
    def assign(self, pairs: Pairs, partitions: int, task: Task) -> Indices:
        scaled = hashes(ordinals(group_keys(pairs))) * np.uint64(partitions) >> np.uint64(32)
        return scaled.view(np.int64)


class FunctionPartitioner(Partitioner):
    def __init__(self, function: Callable[[Any, int], int]) -> None:
        self._function = function

    def assign(self, pairs: Pairs, partitions: int, task: Task) -> Indices:
        def partition(key: Any) -> int:
            chosen = self._function(key, partitions)
            if not (isinstance(chosen, int | Integral) and 0 <= chosen < partitions):
                raise ValueError(
                    f"The partitioner returned {chosen!r:.80}, but the reducers are numbered 0 to "
                    f"{partitions - 1}. Set `reducers`, or take the remainder by its second argument."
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
            pairs = self._order.prepare(_of_keys(group_keys(pairs)), task)
        else:
            pairs = pairs.set_column(1, "value", pa.nulls(pairs.num_rows))
        # Sorted in among the keys, the boundaries cut them into ranges, under any order.
        rows = self._order.sort(concat([self._boundaries, pairs]), task) - len(self._boundaries)
        is_key = rows >= 0
        assigned[rows[is_key]] = np.cumsum(~is_key)[is_key]
        return assigned


def sample_keys(batches: Iterator[Pairs], order: Order, task: Task) -> Iterator[Pairs]:
    """Evenly spaced grouping keys from a stream of unknown length."""
    wanted = max(SAMPLED_KEYS // task.assignment.tasks, MIN_KEYS_PER_TASK)
    kept: list[pa.Array] = []
    stride, seen = 1, 0
    for batch in batches:
        rows = np.arange(-seen % stride, batch.num_rows, stride)
        seen += batch.num_rows
        if len(rows):
            kept.append(group_keys(order.prepare(batch.take(rows), task)))
        while sum(map(len, kept)) > 2 * wanted:
            column = columns.concat(kept)
            kept, stride = [column.take(np.arange(0, len(column), 2))], 2 * stride
    if kept:
        column = columns.concat(kept)
        count = min(wanted, len(column))
        yield _of_keys(column.take(np.arange(count) * len(column) // count))


def _quantiles(samples: list[Pairs], order: Order, task: Task) -> "Pairs | None":
    partitions = task.assignment.partitions
    if not samples or partitions == 1:
        return None
    sample = concat(samples)
    rows = order.sort(order.prepare(sample, task), task)
    return sample.take(rows[np.arange(1, partitions) * len(rows) // partitions])


def _of_keys(column: pa.Array) -> Pairs:
    return pairs_of(column, pa.nulls(len(column)))
