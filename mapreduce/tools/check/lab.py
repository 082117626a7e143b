"""Run one phase of one step on chosen input. Every call is a new task of the real engine."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import decode, encode
from mapreduce.engine.columnar.pairs import group_keys, pairs_of
from mapreduce.engine.pipeline import combine_phase, map_phase, reduce_phase
from mapreduce.engine.shuffle.orders import order_of
from mapreduce.engine.shuffle.partitioners import partitioner_of
from mapreduce.engine.task import Task
from mapreduce.formats import Piece
from mapreduce.formats.base import Pair
from mapreduce.protocol import Position
from mapreduce.tools.check.sample import Record, StepSample, piece_of
from mapreduce.tools.rehearsal import Rehearsal

DEFAULT_PARTITIONS = 4


class Lab:
    """A phase that fails raises `TaskError`."""

    def __init__(self, rehearsal: Rehearsal, sample: StepSample) -> None:
        self._rehearsal, self.sample, self.step = rehearsal, sample, sample.step

    def map(self, records: Sequence[Record]) -> list[Pair]:
        with self._rehearsal.task(self.sample.mapping) as (work, task):
            return _listed(map_phase(work.maps[self.sample.index], _pieces(records, task), task))

    def combine(self, pairs: Sequence[Pair]) -> list[Pair]:
        with self._rehearsal.task(self.sample.mapping) as (work, task):
            return _listed(combine_phase(work.maps[-1], batches_of(pairs), task))

    def partition(self, pairs: Sequence[Pair]) -> list[tuple[Any, int]]:
        """For each pair, the key that its reducer would get, and that reducer's number."""
        count = self.step.partitions or DEFAULT_PARTITIONS
        with self._rehearsal.task(self.sample.mapping) as (work, task):
            order = order_of(work.maps[-1])
            partitioner = partitioner_of(work.maps[-1], order, [], task)
            prepared = order.prepare(next(batches_of(pairs)), task)
            assigned = partitioner.assign(prepared, count, task).tolist()
            return list(zip(decode(group_keys(prepared)), assigned, strict=True))

    def reduce(self, pairs: Sequence[Pair]) -> list[Pair]:
        assert self.sample.reducing
        with self._rehearsal.task(self.sample.reducing) as (work, task):
            assert work.reduces
            order = order_of(work.reduces)
            prepared = (order.prepare(batch, task) for batch in batches_of(pairs))
            return _listed(reduce_phase(work.reduces, prepared, task))

    def answer(self, mapped: list[Pair]) -> list[Pair]:
        """The step's output. An aggregate's first half must run, and a combiner need not."""
        if not self.step.shuffles:
            return mapped
        return self.reduce(mapped if self.step.aggregate is None else self.combine(mapped))


def batches_of(pairs: Sequence[Pair]) -> Iterator[Pairs]:
    if pairs:
        yield pairs_of(encode([key for key, _ in pairs]), encode([value for _, value in pairs]))


def _listed(batches: Iterable[Pairs]) -> list[Pair]:
    return [
        pair
        for batch in batches
        for pair in zip(decode(batch.column("key")), decode(batch.column("value")), strict=True)
    ]


def _pieces(records: Sequence[Record], task: Task) -> Iterator[Piece]:
    for _, run in groupby(records, lambda record: id(record.piece)):
        together = list(run)
        task.input, task.position = together[0].input, Position(together[0].url)
        yield piece_of(together)
