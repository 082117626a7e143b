"""Declared aggregates. Map tasks shuffle a state for each key, and reduce tasks merge those."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Combiner, Pairs, Reducer
from mapreduce.api.steps import Aggregate
from mapreduce.engine.columnar.hashing import number_groups
from mapreduce.engine.columnar.keys import ordinals
from mapreduce.engine.columnar.pairs import (
    buffered,
    concat,
    group_keys,
    group_starts,
    in_batches,
    pairs_of,
)
from mapreduce.engine.phases.folds import Numbers, fold_of
from mapreduce.engine.task import Task


class Aggregator(Combiner, Reducer):
    """Both sides of the shuffle. Unlike a user's combiner it runs exactly once on each value."""

    def __init__(self, aggregate: Aggregate) -> None:
        self._fold = fold_of(aggregate)

    def prepare(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        for pairs, _ in buffered(batches, task.cached_bytes):
            yield _folded(self._fold.start, pairs, task)

    def combine(self, pairs: Pairs, task: Task) -> Iterator[Pairs]:
        return in_batches(_folded(self._fold.merge, pairs, task), task.batch_bytes)

    def reduce(self, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
        unfinished: list[Pairs] = []  # the last group so far, which the next batch may continue
        for batch in batches:
            pairs = concat([*unfinished, pairs_of(group_keys(batch), batch.column("value"))])
            starts = group_starts(pairs)
            groups = np.repeat(np.arange(len(starts)), np.diff(starts, append=pairs.num_rows))
            with task.blaming("aggregate"):
                states = self._fold.merge(pairs.column("value"), groups, len(starts))
            merged = pairs_of(pairs.column("key").take(starts), states)
            unfinished = [merged.slice(len(starts) - 1)]
            if len(starts) > 1:
                yield self._finished(merged.slice(0, len(starts) - 1), task)
        for pairs in unfinished:
            yield self._finished(pairs, task)

    def _finished(self, pairs: Pairs, task: Task) -> Pairs:
        task.counters["reduce_input_groups"] += pairs.num_rows
        with task.blaming("aggregate"):
            return pairs_of(pairs.column("key"), self._fold.finish(pairs.column("value")))


def _folded(fold: Callable[[pa.Array, Numbers, int], pa.Array], pairs: Pairs, task: Task) -> Pairs:
    groups, firsts = number_groups(ordinals(pairs.column("key")))
    with task.blaming("aggregate"):
        states = fold(pairs.column("value"), groups, len(firsts))
    return pairs_of(pairs.column("key").take(firsts), states)
