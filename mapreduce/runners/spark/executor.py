"""One task, from inside a Spark executor. Its partitions come and go as records of a shuffle."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import msgspec
from msgspec.structs import replace
from pyspark import TaskContext

from dfs.errors import UnavailableError
from mapreduce.protocol import (
    Assignment,
    Crashed,
    Faulted,
    FetchFailed,
    Interrupted,
    JobSpec,
    Outcome,
    Partition,
    Succeeded,
)
from mapreduce.scheduler.events import TICK_S
from mapreduce.worker import AttemptFiles, Order, Worker

CHUNK_BYTES = 256 << 10
CHANGED = (
    "Spark recomputed lost partitions, and they came out differently. "
    "Make the job deterministic, or run it again."
)

# The reader's number; then the writer's attempt, a place within the partition, and the bytes there.
Record = tuple[int, tuple[str, int, bytes]]


@dataclass(frozen=True)
class Report:
    """What the driver learns of a task."""

    attempt_id: str
    outcome: Outcome
    log: str
    broadcast: bytes  # its partition, if later stages read that whole


@dataclass(frozen=True)
class StageTasks:
    spec: JobSpec
    bundle: Any  # a Broadcast of bytes
    shared: Any  # a Broadcast of each task's encoded assignment, and of records that all need
    reports: Any  # an Accumulator

    def __call__(self, index: int, records: Iterable[Record]) -> Iterator[Record]:
        assignments, for_all = self.shared.value
        if index == len(assignments):  # the spare partition of the stage before
            return
        assignment = msgspec.msgpack.decode(assignments[index], type=Assignment)
        # Spark empties its own folders even after a task is killed.
        parent = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
        with tempfile.TemporaryDirectory(prefix="minidoop-", dir=parent) as name:
            folder = Path(name).absolute()
            (folder / "bundle").write_bytes(self.bundle.value)
            _save(records, folder)
            _save(for_all, folder)
            files, outcome, log = self._run(_reading_saved(assignment), folder)
            broadcast = b""
            if isinstance(outcome, Succeeded):
                if any(assignment.stage in stage.broadcasts for stage in self.spec.stages):
                    broadcast = files.partitions.read_bytes()
                yield from self._records(assignment, outcome, files)
            self.reports.add([Report(assignment.attempt_id, outcome, log, broadcast)])

    def _run(self, assignment: Assignment, folder: Path) -> tuple[AttemptFiles, Outcome, str]:
        """Job code is tried again in place. Trouble with the host is left to Spark."""
        log = ""
        for number in range(self.spec.max_attempts):
            # Spark may run a task twice at once, and each must stage its own output.
            own_id = f"{assignment.attempt_id}.{TaskContext.get().taskAttemptId()}.{number}"
            own, files = replace(assignment, attempt_id=own_id), AttemptFiles(folder, own_id)
            outcome = _attempt(Order(self.spec, str(folder / "bundle"), own, str(folder)))
            log += files.read_log()
            match outcome:
                case Interrupted(message):
                    raise UnavailableError(message)
                case FetchFailed():
                    return files, Crashed(CHANGED), log
                case Succeeded():
                    break
                case Faulted(fault) if not fault.retry:
                    break
        return files, outcome, log

    def _records(
        self, assignment: Assignment, success: Succeeded, files: AttemptFiles
    ) -> Iterator[Record]:
        if not success.partitions:
            return
        with files.partitions.open("rb") as file:
            for number, extent in enumerate(success.partitions):
                reader = assignment.task if is_forwarded(self.spec, assignment.stage) else number
                file.seek(extent.offset)
                for start in range(0, extent.size_bytes, CHUNK_BYTES):
                    data = file.read(min(CHUNK_BYTES, extent.size_bytes - start))
                    yield reader, (assignment.attempt_id, start, data)


def is_forwarded(spec: JobSpec, index: int) -> bool:
    """Whether each task's one partition goes to the task of the same number."""
    return any(stage.source == index and stage.feed == "forward" for stage in spec.stages)


def _save(records: Iterable[Record], folder: Path) -> None:
    """Chunks arrive in any order."""
    for _, (attempt_id, start, data) in records:
        path = AttemptFiles(folder, attempt_id).partitions
        with open(path, "r+b" if path.exists() else "wb") as file:
            file.seek(start)
            file.write(data)


def _reading_saved(assignment: Assignment) -> Assignment:
    """Here each partition has a file to itself."""

    def saved(partitions: list[Partition]) -> list[Partition]:
        return [replace(partition, offset=0) for partition in partitions]

    broadcasts = {stage: saved(parts) for stage, parts in assignment.broadcasts.items()}
    return replace(assignment, reads=saved(assignment.reads), broadcasts=broadcasts)


@cache
def _worker() -> Worker:
    """Spark keeps its Python processes between tasks, and so this stays warm."""
    return Worker()


def _attempt(order: Order) -> Outcome:
    worker, timeout_s = _worker(), order.spec.task_timeout_s
    ended: SimpleQueue[Outcome] = SimpleQueue()
    worker.start(order, lambda end: ended.put(end.outcome))
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(Empty):
            return ended.get(timeout=TICK_S)
        if worker.progress():
            deadline = time.monotonic() + timeout_s
    worker.kill(order.assignment.attempt_id)
    ended.get()
    return Crashed(
        f"It made no progress for {timeout_s:g} s. "
        "If one record can take that long, raise the task timeout."
    )
