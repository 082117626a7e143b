"""Reducers and combiners made from a user's functions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Combiner, Pairs, Reducer
from mapreduce.api.steps import PairFunction
from mapreduce.engine.columnar.columns import Rows, cut, decode, encode, snapshot
from mapreduce.engine.columnar.kernels import number_groups, sort_codes
from mapreduce.engine.columnar.keys import ordinals
from mapreduce.engine.columnar.pairs import (
    concat,
    group_keys,
    in_batches,
    pairs_of,
    rows_within,
    take_in_batches,
)
from mapreduce.engine.phases.batches import returned_pairs
from mapreduce.engine.phases.calls import Caller
from mapreduce.engine.shuffle.groups import Groups, LargeGroup, whole_groups
from mapreduce.engine.task import JOB_ERRORS, Task, show
from mapreduce.protocol import Position


class PassingReducer(Reducer):
    """For a step that only sorts."""

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        for groups in whole_groups(batches, task):
            for pairs in [groups.pairs] if isinstance(groups, Groups) else groups.batches():
                yield pairs.select(["key", "value"])


class RecordReducer(Reducer):
    def __init__(self, function: PairFunction, shuffled: bool) -> None:
        self._function, self._shuffled = function, shuffled

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        caller = Caller(task, "reduce", self._shuffled)
        values: Sequence[Any]
        for groups in whole_groups(batches, task):
            if isinstance(groups, LargeGroup):
                keys, values = [groups.key], [groups]
            else:
                with task.blaming("reduce"):  # unpickling runs job code
                    keys = decode(groups.keys())
                    values = cut(decode(groups.pairs.column("value")), groups.bounds)
            task.position = _locate(keys, 0)
            task.report()
            yield from caller.each(self._function, keys, values, partial(_locate, keys))


class BatchReducer(Reducer):
    """Its function gets whole groups, so the largest group must fit in memory."""

    def __init__(self, function: Callable[[Any], Any], shuffled: bool) -> None:
        self._function, self._shuffled = function, shuffled

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        for groups in whole_groups(batches, task):
            pairs = groups.pairs if isinstance(groups, Groups) else concat(list(groups.batches()))
            keys = group_keys(pairs)
            task.position = _locate(decode(keys[:1]), 0)
            table = pa.Table.from_batches([pairs_of(keys, pairs.column("value"))])
            with task.blaming("reduce"):
                reduced = returned_pairs(self._function(table), self._shuffled)
            yield from in_batches(reduced, task.batch_bytes)


class RecordCombiner(Combiner):
    """A key with one value has nothing to combine, and skips the function."""

    def __init__(self, function: PairFunction) -> None:
        self._function = function

    def combine(self, pairs: Pairs, task: Task) -> Iterator[Pairs]:
        groups, firsts = number_groups(ordinals(pairs.column("key")))
        sizes = np.bincount(groups)
        yield from take_in_batches(pairs, firsts[sizes == 1], task.batch_bytes)
        order = sort_codes(groups)
        del groups
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        step = max(2, rows_within(pairs, task.batch_bytes))
        # A large group is combined a stretch at a time, to keep its Python objects few.
        for start in range(0, len(order), step):
            end = min(start + step, len(order))
            first, last = np.searchsorted(bounds, [start, end - 1], side="right") - 1
            edges = bounds[first : last + 2].clip(start, end) - start
            shared = sizes[first : last + 1] > 1
            rows = order[start:end][np.repeat(shared, np.diff(edges))]
            if len(rows):
                edges = np.concatenate([[0], np.cumsum(np.diff(edges)[shared])])
                keys = pairs.column("key").take(firsts[first : last + 1][shared])
                yield from self._call(keys, pairs.column("value").take(rows), edges, task)

    def _call(
        self, key_column: pa.Array, value_column: pa.Array, bounds: Rows, task: Task
    ) -> Iterator[Pairs]:
        function, keys = self._function, decode(key_column)
        with task.blaming("combine"):
            groups = cut(decode(value_column), bounds)
        rows: list[int] = []
        combined: list[Any] = []
        row = 0
        try:
            for row, key in enumerate(keys):
                for new_key, value in function(key, groups[row]) or ():
                    if new_key is not key and new_key != key:
                        raise ValueError(
                            f"The combiner changed the key {show(key)} to {show(new_key)}. It may "
                            "run any number of times, so change keys in the mapper or reducer."
                        )
                    rows.append(row)
                    combined.append(value if type(value) is int else snapshot(value))
        except JOB_ERRORS as error:
            record = keys[row], groups[row]
            raise task.blame("combine", error, _locate(keys, row), record) from None
        task.report()
        if rows:
            yield pairs_of(key_column.take(encode(rows, int)), encode(combined))


def _locate(keys: Sequence[Any], index: int) -> Position:
    return Position(key=show(keys[index]))
