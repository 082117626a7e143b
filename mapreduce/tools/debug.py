"""Make a job's failure happen again in this process, under pdb.

A failure usually carries its record or key group, and then only that is run. Otherwise the job is
run again until it fails.
"""

import pdb
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from traceback import walk_tb
from types import TracebackType
from typing import Any, NoReturn

import msgspec

from dfs import terminal
from dfs.errors import InvalidError
from dfs.settings import Settings
from mapreduce.api.phases import Pairs
from mapreduce.api.plan import Work
from mapreduce.api.steps import Step
from mapreduce.engine.columnar.pairs import PairsPiece
from mapreduce.engine.pipeline import combine_phase, map_phase, reduce_phase, run_stage
from mapreduce.engine.task import Task
from mapreduce.formats.base import ListPiece
from mapreduce.history import JobHistory
from mapreduce.protocol import Assignment, Fault, TaskError
from mapreduce.scheduler.splits import plan_job
from mapreduce.tools.check.lab import batches_of
from mapreduce.tools.page import shorten
from mapreduce.tools.rehearsal import Rehearsal

NO_FAILURE = "The job does not fail here. Its input or surroundings differ, or it fails by chance."


class _Debugged(Exception):
    """Ends a run once the user has left the debugger."""


def debug(rehearsal: Rehearsal, history: JobHistory, stepping: bool) -> None:
    failure = history.status.failure
    assert failure and failure.fault
    fault = failure.fault
    with suppress(_Debugged):
        try:
            if fault.evidence and failure.attempt_id:
                _replay(rehearsal, _assignment(history, failure.attempt_id), fault, stepping)
                terminal.warn("That alone does not fail, so the job runs here until it does.")
            else:
                terminal.warn("No record was kept, so the job runs here until it fails.")
            _run_again(rehearsal, fault)
        except TaskError as error:  # outside the phases, as when the job's file is loaded
            _inspect(error)
        raise InvalidError(NO_FAILURE)


def _assignment(history: JobHistory, attempt_id: str) -> Assignment:
    """As much of the failed attempt's as job code can see."""
    failed = next(attempt for attempt in history.attempts if attempt.id == attempt_id)
    earlier = [
        attempt
        for attempt in history.attempts
        if attempt.winner and (attempt.stage, attempt.round) != (failed.stage, failed.round)
    ]
    latest_round = {attempt.stage: attempt.round for attempt in earlier}
    counters: Counter[str] = Counter()
    for attempt in earlier:
        if latest_round[attempt.stage] == attempt.round:
            counters.update(attempt.counters)
    return Assignment(
        history.status.id,
        attempt_id,
        failed.stage,
        failed.round,
        failed.task,
        tasks=1,
        partitions=1,
        reducers=1,
        counters=dict(counters),
    )


def _replay(rehearsal: Rehearsal, assignment: Assignment, fault: Fault, stepping: bool) -> None:
    """A fault names neither its input nor, in a chain of mappers, its step. So each is tried."""
    with rehearsal.task(assignment) as (work, _):
        terminal.warn(f"It was given {shorten(repr(pickle.loads(fault.evidence)))}")
    steps = len(work.maps) if fault.phase == "map" and not fault.position.url else 1
    inputs = len(rehearsal.spec.inputs) if fault.position.url else 1
    for index, source in product(range(steps), range(inputs)):
        with rehearsal.task(assignment) as (work, task):
            error = _failure(work, task, fault, index, source)
            if not error or _last_place(error.fault) != _last_place(fault):
                continue
            if not stepping and _users_frames(error):
                _inspect(error)
        with rehearsal.task(assignment) as (work, task):
            if error := _failure(_stepped(work, task), task, fault, index, source):
                terminal.warn(error.fault.message)
        raise _Debugged


def _last_place(fault: Fault) -> list[str]:
    """The innermost line of job code. Messages can differ between runs, as addresses do."""
    return re.findall(r", line \d+, in .*", fault.traceback)[-1:]


def _failure(work: Work, task: Task, fault: Fault, index: int, source: int) -> TaskError | None:
    task.spec = msgspec.structs.replace(task.spec, max_skipped_records=0)
    task.input, task.position = source, fault.position
    try:
        list(_phase(work, task, fault, index))
    except TaskError as error:
        return error
    return None


def _phase(work: Work, task: Task, fault: Fault, index: int) -> Iterator[Pairs]:
    key, given = pickle.loads(fault.evidence)  # it may be of a class that the job's file defines
    if fault.phase == "map":
        piece = (
            ListPiece([key], [given], [fault.position.offset or 0])
            if fault.position.url
            else PairsPiece(next(batches_of([(key, given)])))
        )
        return map_phase(work.maps[index], iter([piece]), task)
    group = batches_of([(key, value) for value in given])
    if fault.phase == "combine":
        return combine_phase(work.maps[-1], group, task)
    assert work.reduces
    # The group is in order already, and has the key that the reducer got.
    return reduce_phase(replace(work.reduces, group_key=None, sort_key=None), group, task)


def _run_again(rehearsal: Rehearsal, fault: Fault) -> None:
    """If the fault names a file, the tasks that read only other files are given nothing to do."""
    url = fault.position.url

    def drive(work: Work, task: Task) -> None:
        if url and work.feed != "splits":
            raise InvalidError(NO_FAILURE)
        if url and all(part.file.url != url for part in task.assignment.slices):
            task.assignment = msgspec.structs.replace(task.assignment, slices=[])
        try:
            run_stage(work, task)
        except TaskError as error:
            _inspect(error)

    rehearsal.run(plan_job(rehearsal.spec, rehearsal.files(), Settings().host_slots), drive)


def _users_frames(error: TaskError) -> TracebackType | None:
    """The traceback of what job code raised, from the first frame that is not the engine's."""
    cause: BaseException | None = error
    while isinstance(cause, TaskError):
        cause = cause.__context__
    traceback = cause.__traceback__ if cause else None
    for frame, _ in walk_tb(traceback):
        if not frame.f_globals.get("__name__", "").startswith(("mapreduce.", "contextlib")):
            break
        traceback = traceback.tb_next if traceback else None
    return traceback


def _inspect(error: TaskError) -> NoReturn:
    if not (traceback := _users_frames(error)):
        raise InvalidError(f"It fails here too, but outside job code: {error.fault.message}")
    terminal.warn(f"It fails here too: {error.fault.message}")
    pdb.post_mortem(traceback)
    raise _Debugged


def _stepped(work: Work, task: Task) -> Work:
    """The same work, with pdb stopping at the first line of each per-record function."""

    def stopping(function: Any) -> Any:
        if not callable(function):
            return function
        debugger = pdb.Pdb(skip=[__name__, "bdb"])
        return partial(debugger.runcall, lambda *given: list(function(*given) or ()))

    def stepped(step: Step) -> Step:
        mappers = {glob: stopping(mapper) for glob, mapper in (step.mappers or {}).items()}
        return replace(
            step,
            mapper=stopping(step.mapper),
            mappers=mappers or None,
            combiner=stopping(step.combiner),
            reducer=stopping(step.reducer),
        )

    inputs = [replace(source, mapper=stopping(source.mapper)) for source in task.program.inputs]
    task.program = replace(task.program, inputs=inputs)
    reduces = work.reduces and stepped(work.reduces)
    return replace(work, reduces=reduces, maps=tuple(map(stepped, work.maps)))
