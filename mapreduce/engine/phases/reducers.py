"""Reducers made from a user's functions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from mapreduce.api.phases import Pairs, Reducer
from mapreduce.api.steps import PairFunction
from mapreduce.engine.columnar.columns import decode
from mapreduce.engine.columnar.pairs import (
    concat,
    group_keys,
    in_batches,
)
from mapreduce.engine.phases.batches import offered_pairs, returned_pairs
from mapreduce.engine.phases.calls import Caller
from mapreduce.engine.shuffle.groups import whole_groups
from mapreduce.engine.task import Task, show
from mapreduce.protocol import Position


class PassingReducer(Reducer):
    """For a step that only sorts."""

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        for groups in whole_groups(batches, task):
            for pairs in groups.batches():
                yield pairs.select(["key", "value"])


class RecordReducer(Reducer):
    def __init__(self, function: PairFunction, shuffled: bool) -> None:
        self._function, self._shuffled = function, shuffled

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        caller = Caller(task, "reduce", self._shuffled)
        for groups in whole_groups(batches, task):
            with task.blaming("reduce"):  # unpickling runs job code
                keys, values = groups.keys(), groups.values()
            task.position = _locate(keys, 0)
            task.report()
            locate = partial(_locate, keys)
            yield from caller.each(self._function, keys, values, locate, groups.values)


class BatchReducer(Reducer):
    """Its function gets whole groups, so the largest group must fit in memory."""

    def __init__(self, function: Callable[[Any], Any], shuffled: bool) -> None:
        self._function, self._shuffled = function, shuffled

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        for groups in whole_groups(batches, task):
            pairs = concat(list(groups.batches()))
            keys = group_keys(pairs)
            task.position = _locate(decode(keys[:1]), 0)
            with task.blaming("reduce"):
                table = pa.Table.from_batches([offered_pairs(keys, pairs.column("value"))])
                reduced = returned_pairs(self._function(table), self._shuffled)
            yield from in_batches(reduced, task.batch_bytes)


def _locate(keys: Sequence[Any], index: int) -> Position:
    return Position(key=show(keys[index]))
