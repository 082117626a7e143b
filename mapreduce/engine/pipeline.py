"""Join a stage's phases into one stream of batches, which the stage's last phase pulls."""

from collections.abc import Iterator, Sized
from itertools import chain
from typing import TypeVar

from mapreduce.api.phases import Combiner, Pairs, Reducer
from mapreduce.api.plan import Work
from mapreduce.api.steps import Step
from mapreduce.engine.columnar.pairs import PairsPiece, buffered, records_in
from mapreduce.engine.inputs import read_partitions, read_split, scan_split
from mapreduce.engine.outputs import write_output
from mapreduce.engine.phases.aggregates import Aggregator
from mapreduce.engine.phases.calls import Caller
from mapreduce.engine.phases.combiners import RecordCombiner
from mapreduce.engine.phases.mappers import mapper_of
from mapreduce.engine.phases.reducers import (
    BatchReducer,
    PassingReducer,
    RecordReducer,
)
from mapreduce.engine.shuffle.orders import order_of
from mapreduce.engine.shuffle.partitioners import partitioner_of
from mapreduce.engine.shuffle.sampling import sample_keys
from mapreduce.engine.shuffle.sorting import sorted_batches
from mapreduce.engine.shuffle.spooling import write_only_partition, write_partitions
from mapreduce.engine.task import Task
from mapreduce.formats import Piece

# Of a reduce task's progress, the share that fetching and sorting stand for.
SORTING_SHARE = 0.4

Batch = TypeVar("Batch", bound=Sized)


def run_stage(work: Work, task: Task) -> None:
    if work.product == "scan":
        write_only_partition(scan_split(task), task)
    elif work.product == "sample":
        task.named_outputs.enabled = False
        needed = (work.maps[-1].partitions or task.assignment.reducers) > 1
        batches = _produce(work, task) if needed else iter(())
        write_only_partition(sample_keys(batches, order_of(work.maps[-1]), task), task)
        task.skipped.clear()  # the next stage meets the same records again
    elif work.product == "forward":
        write_only_partition(_produce(work, task), task)
    elif work.product == "shuffle":
        _shuffle(work, task)
    else:
        write_output(_produce(work, task), task)


def reducer_of(step: Step, shuffled: bool = False) -> Reducer:
    if step.aggregate is not None:
        return Aggregator(step.aggregate)
    if step.batch_reducer is not None:
        return BatchReducer(step.batch_reducer, shuffled)
    if isinstance(step.reducer, Reducer):
        return step.reducer
    return PassingReducer() if step.reducer is None else RecordReducer(step.reducer, shuffled)


def combiner_of(step: Step) -> Combiner | None:
    if step.aggregate is not None:
        return Aggregator(step.aggregate)
    if step.combiner is None or isinstance(step.combiner, Combiner):
        return step.combiner
    return RecordCombiner(step.combiner)


def map_phase(step: Step, pieces: Iterator[Piece], task: Task) -> Iterator[Pairs]:
    hooks = Caller(task, "map", step.shuffles)
    pieces = task.tap("records", pieces)
    mapped = mapper_of(step, step.shuffles).map(_counted(pieces, "map_input_records", task), task)
    batches = chain(hooks.hook(step.mapper_setup), mapped, hooks.hook(step.mapper_final))
    return task.tap("mapped", _counted(batches, "map_output_records", task))


def combine_phase(step: Step, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
    combiner = combiner_of(step)
    if combiner is None:
        yield from batches
        return
    prepared = combiner.prepare(_counted(batches, "combine_input_records", task), task)
    for pairs, _ in buffered(prepared, task.buffer_bytes, frugal=True):
        yield from _counted(combiner.combine(pairs, task), "combine_output_records", task)
        del pairs  # before the next buffer fills


def reduce_phase(step: Step, batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
    """`batches` is a partition as it was shuffled."""
    hooks = Caller(task, "reduce", shuffled=False)
    task.counters["reduce_input_groups"] += 0
    batches = task.tap("shuffled", _counted(batches, "reduce_input_records", task))
    in_order = task.tap("sorted", sorted_batches(batches, order_of(step), task))
    reduced = reducer_of(step).reduce(_advancing(in_order, task), task)
    batches = chain(hooks.hook(step.reducer_setup), reduced, hooks.hook(step.reducer_final))
    return task.tap("reduced", _counted(batches, "reduce_output_records", task))


def _produce(work: Work, task: Task) -> Iterator[Pairs]:
    """The output of the stage's last mapper, or else of its reducer."""
    steps = list(work.maps)
    if work.feed == "splits":
        pieces = read_split(task, _broadcast(work.scans, task), work.product == "sample")
        batches = map_phase(steps.pop(0) if steps else Step(), pieces, task)
    elif work.reduces:
        shuffled = read_partitions(task, task.assignment.reads, SORTING_SHARE)
        batches = reduce_phase(work.reduces, shuffled, task)
    else:
        batches = read_partitions(task, task.assignment.reads, share=1)
    for step in steps:
        batches = map_phase(step, map(PairsPiece, batches), task)
    return batches


def _shuffle(work: Work, task: Task) -> None:
    step = work.maps[-1]
    if work.reduces and combiner_of(step):
        task.buffer_bytes //= 2  # one buffer is sorted while another fills for the combiner
    order = order_of(step)
    partitioner = partitioner_of(step, order, _broadcast(work.samples, task), task)
    task.counters["shuffle_bytes"] += 0
    combined = task.tap("combined", combine_phase(step, _produce(work, task), task))
    write_partitions(combined, order, partitioner, task)


def _broadcast(stage: int | None, task: Task) -> list[Pairs]:
    return [] if stage is None else list(read_partitions(task, task.assignment.broadcasts[stage]))


def _counted(batches: Iterator[Batch], counter: str, task: Task) -> Iterator[Batch]:
    task.counters[counter] += 0
    for batch in batches:
        if len(batch):
            task.counters[counter] += records_in(batch)
            task.report()
            yield batch


def _advancing(batches: Iterator[Pairs], task: Task) -> Iterator[Pairs]:
    for batch in batches:
        share = records_in(batch) / task.counters["reduce_input_records"]
        task.progress += (1 - SORTING_SHARE) * share
        task.report()
        yield batch
