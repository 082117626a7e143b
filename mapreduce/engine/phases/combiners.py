"""A combiner made from a user's function."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Combiner, Pairs
from mapreduce.api.steps import PairFunction
from mapreduce.engine.columnar.columns import Rows, cut, decode, encode, snapshot
from mapreduce.engine.columnar.hashing import number_groups
from mapreduce.engine.columnar.kernels import sort_codes
from mapreduce.engine.columnar.keys import ordinals
from mapreduce.engine.columnar.pairs import (
    buffered,
    pairs_of,
    rows_within,
    take_in_batches,
    weights,
)
from mapreduce.engine.task import JOB_ERRORS, Task, show
from mapreduce.protocol import Position


class RecordCombiner(Combiner):
    """A key with one value has nothing to combine, and skips the function."""

    def __init__(self, function: PairFunction) -> None:
        self._function = function

    def prepare(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        """While every value is the same, as when a job counts, keep a row and a tally per key."""
        constant = None
        for pairs, _ in buffered(batches, task.cached_bytes):
            values = pairs.column("value")
            if _is_constant(values) and (constant := constant or values.take([0])) == values[:1]:
                groups, firsts = number_groups(ordinals(pairs.column("key")))
                pairs = pairs.take(firsts).append_column("times", pa.array(np.bincount(groups)))
            yield pairs

    def combine(self, pairs: Pairs, task: Task) -> Iterator[Pairs]:
        groups, firsts = number_groups(ordinals(pairs.column("key")))
        times, pairs = weights(pairs), pairs.select(["key", "value"])
        sizes = np.bincount(groups, times).astype(np.int64)
        yield from take_in_batches(pairs, firsts[sizes == 1], task.batch_bytes)
        values, shared = pairs.column("value"), sizes > 1
        order = sort_codes(groups)[np.repeat(shared, sizes)] if times is None else None
        del groups
        keys = pairs.column("key").take(firsts[shared])
        bounds = np.append(0, np.cumsum(sizes[shared]))
        step = max(2, rows_within(pairs, task.batch_bytes))
        # A large group is combined a stretch at a time, to keep its Python objects few.
        for start in range(0, bounds[-1], step):
            end = min(start + step, bounds[-1])
            first, last = np.searchsorted(bounds, [start, end - 1], side="right") - 1
            edges = bounds[first : last + 2].clip(start, end) - start
            stretch = values[:1] if order is None else values.take(order[start:end])
            yield from self._call(keys[first : last + 1], partial(_lists, stretch, edges), task)

    def _call(
        self, key_column: pa.Array, make_groups: Callable[[], list[list[Any]]], task: Task
    ) -> Iterator[Pairs]:
        with task.blaming("combine"):  # unpickling runs job code
            function, keys, groups = self._function, decode(key_column), make_groups()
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
            record = keys[row], make_groups()[row]
            raise task.blame("combine", error, Position(key=show(keys[row])), record) from None
        task.report()
        if rows:
            yield pairs_of(key_column.take(encode(rows, int)), encode(combined))


def _lists(values: pa.Array, bounds: Rows) -> list[list[Any]]:
    """A single value stands for all of them."""
    items = decode(values)
    return (
        cut(items, bounds) if len(items) > 1 else list(map(items.__mul__, np.diff(bounds).tolist()))
    )


def _is_constant(column: pa.Array) -> bool:
    if column.type != pa.int64() or column.null_count:
        return bool(column.type == pa.null())
    numbers = column.to_numpy()
    return bool(numbers[0] == numbers[-1] and numbers.min() == numbers.max())
