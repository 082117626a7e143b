"""Run a job in this process, a task at a time, on the real scheduler and the real engine.

Nothing is published: partitions and output go to a temporary folder.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Self

from dfs.errors import InvalidError
from mapreduce.api.plan import Work
from mapreduce.engine.run import opened_task, result_of
from mapreduce.engine.task import Task
from mapreduce.history import JobStatus
from mapreduce.protocol import (
    Assignment,
    Extent,
    InputFile,
    JobSpec,
    Partition,
    Plan,
    Position,
    Succeeded,
)
from mapreduce.runners.storage import FsspecTree
from mapreduce.scheduler.core import Scheduler
from mapreduce.scheduler.events import Commit, End, Event, Finished, Launch, NodeUp, Submit
from mapreduce.scheduler.inputs import list_inputs
from mapreduce.urls import open_url


class Rehearsal:
    def __init__(self, spec: JobSpec, bundle: bytes) -> None:
        self.spec, self._bundle = spec, bundle

    def __enter__(self) -> Self:
        self._temporary = TemporaryDirectory(prefix="minidoop-")
        self.folder = Path(self._temporary.name)
        self.output = self.folder / "output"
        return self

    def __exit__(self, *failure: object) -> None:
        self._temporary.cleanup()

    def files(self) -> list[InputFile]:
        return list_inputs(self.spec.inputs, FsspecTree())

    def run(self, plan: Plan, drive: Callable[[Work, Task], None]) -> JobStatus:
        """`drive` stands in for the engine's `run_stage`. The first `TaskError` ends the run."""
        scheduler = Scheduler()
        events = deque[Event]([NodeUp("here", "here", 1), Submit("rehearsal", self.spec, plan, 0)])
        while True:
            for action in scheduler.handle(events.popleft(), now=0):
                match action:
                    case Launch(_, assignment):
                        with self.task(assignment) as (work, task):
                            drive(work, task)
                        assert isinstance(task.host, _Host)
                        success = Succeeded(result_of(task), task.host.extents)
                        events.append(Finished(assignment.attempt_id, success))
                    case Commit():
                        return action.history.status
                    case End():
                        assert action.history.status.failure
                        raise InvalidError(action.history.status.failure.message)

    @contextmanager
    def task(self, assignment: Assignment) -> Iterator[tuple[Work, Task]]:
        """The job's file and its own modules are loaded anew, as in a task's own process."""
        known = set(sys.modules)
        with TemporaryDirectory(dir=self.folder) as scratch:
            host = _Host(self, Path(scratch), assignment.attempt_id)
            try:
                with opened_task(self.spec, self._bundle, assignment, host) as opened:
                    yield opened
            finally:
                for name in sys.modules.keys() - known:
                    if scratch in repr(getattr(sys.modules[name], "__spec__", None)):
                        del sys.modules[name]


class _Host:
    def __init__(self, rehearsal: Rehearsal, scratch: Path, attempt_id: str) -> None:
        self._rehearsal, self.scratch, self._attempt_id = rehearsal, scratch, attempt_id
        self.extents: list[Extent] = []

    def open_input(self, file: InputFile) -> BinaryIO:
        filesystem, path = open_url(file.url)
        stream: BinaryIO = filesystem.open(path, "rb")
        return stream

    def open_partition(self, partition: Partition) -> BinaryIO:
        with (self._rehearsal.folder / partition.attempt_id).open("rb") as file:
            file.seek(partition.offset)
            return BytesIO(file.read(partition.size_bytes))

    @contextmanager
    def create_partition(self) -> Iterator[BinaryIO]:
        with (self._rehearsal.folder / self._attempt_id).open("ab") as file:
            start = file.tell()
            yield file
            self.extents.append(Extent(start, file.tell() - start, checksum=0))

    def create_output(self, name: str) -> BinaryIO:
        path = self._rehearsal.output / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")

    def report(self, progress: float, position: Position, status: str | None = None) -> None:
        """Nobody watches a rehearsal's progress."""


def map_names(work: Work) -> tuple[str, ...]:
    """The name of each step in `work.maps`: `map`, or in a chain `map 2`."""
    return work.names[len(work.names) - len(work.maps) :]
