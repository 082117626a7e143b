"""Run one attempt at one task."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from mapreduce.api.plan import Work
from mapreduce.api.task_context import context
from mapreduce.engine.pipeline import run_stage
from mapreduce.engine.task import MIN_ROOMY_BYTES, Task
from mapreduce.engine.unpacking import unpacked
from mapreduce.protocol import Assignment, Fault, JobSpec, TaskError, TaskHost, TaskResult

# More than a batch of pairs allocates, so that the collector seldom walks a batch.
ALLOCATIONS_PER_COLLECTION = 200_000


def run_task(spec: JobSpec, bundle: bytes, assignment: Assignment, host: TaskHost) -> TaskResult:
    """Raises `TaskError` for a fault in job code or input. The host's errors pass through."""
    with opened_task(spec, bundle, assignment, host) as (work, task):
        run_stage(work, task)
    return result_of(task)


def result_of(task: Task) -> TaskResult:
    return TaskResult(dict(task.counters), task.skipped, task.partition_records, task.hot_key)


@contextmanager
def opened_task(
    spec: JobSpec, bundle: bytes, assignment: Assignment, host: TaskHost
) -> Iterator[tuple[Work, Task]]:
    """The job's code, freshly loaded and ready for its phases to run."""
    folder = host.scratch.absolute() / "job"
    with (
        _seldom_collecting(),
        _allocating_within(spec.memory_bytes),
        unpacked(bundle, folder) as program,
    ):
        plan = program.plan()
        if [work.stage for work in plan.works] != spec.stages:
            message = (
                "The job file defined other steps in this task than when it was submitted. "
                "Let its steps depend on nothing but `context.params`."
            )
            raise TaskError(Fault("load", message, retry=False))
        work = plan.works[assignment.stage]
        task = Task(spec, assignment, host, program, folder)
        with context.entered(program.options.params, task), task.named_outputs:
            yield work, task
            task.named_outputs.flush()
            if not any(loop.first <= assignment.stage <= loop.last for loop in plan.loops):
                _check_counters_were_ready(work, task)
            task.counters.update(context.counts)


def _check_counters_were_ready(work: Work, task: Task) -> None:
    unfinished = task.earlier_counters.missed & (context.counts.keys() | task.counters.keys())
    if unfinished and len(work.names) > 1:
        message = (
            f"A step read the counter {min(unfinished)!r} while the step before was still adding "
            "to it. Give the reading step `needs_counters=True`."
        )
        raise TaskError(Fault("map", message, retry=False))


@contextmanager
def _allocating_within(memory_bytes: int) -> Iterator[None]:
    """Arrow's own allocator is the faster one, but keeps some 50 MB beyond what is in use."""
    before = pa.default_memory_pool()
    if memory_bytes < MIN_ROOMY_BYTES:
        pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(before)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)
