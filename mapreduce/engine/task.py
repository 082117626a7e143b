"""One attempt's state, which every phase shares: budget, counters, position and faults."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle

from dfs.errors import InvalidError, NotFoundError
from mapreduce.api.bundle import Program
from mapreduce.api.tracebacks import user_traceback
from mapreduce.engine.columnar.keys import BadKeyError
from mapreduce.engine.outputs import NamedOutputs
from mapreduce.formats import FormatError
from mapreduce.protocol import (
    Assignment,
    Fault,
    HotKey,
    JobSpec,
    Position,
    TaskError,
    TaskHost,
)

MIN_BATCH_BYTES, MAX_BATCH_BYTES = 256, 1 << 20
MIN_ROOMY_BYTES = 256 << 20  # in a smaller budget, what allocators hold back is a large share
MAX_BUFFER_BYTES = 1 << 30  # well short of the 2 GiB that Arrow's 32-bit offsets can address
MAX_EVIDENCE_BYTES = 256 << 10
MAX_MESSAGE_CHARACTERS = 2000

JOB_ERRORS = (Exception, SystemExit)
SETUP_ERRORS = (ImportError, InvalidError, NotFoundError)  # no record is to blame for these


class EarlierCounters(dict[str, int]):
    """Remembers which counters job code asked for in vain."""

    def __init__(self, totals: dict[str, int]) -> None:
        super().__init__(totals)
        self.missed: set[str] = set()

    def __missing__(self, name: str) -> int:
        self.missed.add(name)
        return 0

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] or super().get(name, default)


class Task:
    def __init__(
        self, spec: JobSpec, assignment: Assignment, host: TaskHost, program: Program, folder: Path
    ) -> None:
        self.spec, self.assignment, self.host, self.program = spec, assignment, host, program
        self.folder = folder  # holds the side files
        share = 3 / 4 if spec.memory_bytes >= MIN_ROOMY_BYTES else 1 / 2
        self.buffer_bytes = min(int(spec.memory_bytes * share), MAX_BUFFER_BYTES)
        self.batch_bytes = max(MIN_BATCH_BYTES, min(spec.memory_bytes // 256, MAX_BATCH_BYTES))
        self.cached_bytes = 8 * self.batch_bytes  # of work that stays in the processor's cache
        self.counters: Counter[str] = Counter()
        self.earlier_counters = EarlierCounters(assignment.counters)
        self.named_outputs = NamedOutputs(self)
        self.skipped: list[Fault] = []
        self.partition_records: list[int] = []
        self.hot_key: HotKey | None = None
        self.progress = 0.0  # up to the end of the piece of input at hand
        self.piece_share = 0.0  # of that progress
        self.piece_left = 0.0  # the part of that piece which job code has yet to see
        self.position = Position()
        self.input = 0  # which of the job's inputs is being read
        self.host_error: BaseException | None = None  # one that passed through job code
        self._scratch_numbers = count()

    def report(self, status: str | None = None) -> None:
        progress = self.progress - self.piece_share * self.piece_left
        self.host.report(min(progress, 1.0), self.position, status)

    def tap(self, point: str, batches: Iterator[Any]) -> Iterator[Any]:
        """What flows between two phases. The tools for a job's author replace this to watch."""
        return batches

    def scratch_file(self) -> Path:
        return self.host.scratch / f"spill-{next(self._scratch_numbers)}"

    def note_group(self, key: Any, records: int) -> None:
        if self.hot_key is None or records > self.hot_key.records:
            self.hot_key = HotKey(show(key), records)

    def blame(
        self, phase: str, error: BaseException, position: Position | None = None, record: Any = None
    ) -> BaseException:
        """What to raise for an exception out of job code. `record` is what the code was given."""
        if isinstance(error, TaskError) or error is self.host_error:
            return error
        position = self.position if position is None else position
        if isinstance(error, FormatError):
            return TaskError(Fault(phase, _printable(str(error)), position=position, retry=False))
        trace = user_traceback(error).replace(f"{self.folder}/", "")
        message = _printable(f"{type(error).__name__}: {error}"[:MAX_MESSAGE_CHARACTERS])
        message += _hint(error)
        retry = not isinstance(error, (*SETUP_ERRORS, BadKeyError))
        return TaskError(
            Fault(phase, message, _printable(trace), position, retry, _pickled(record))
        )

    @contextmanager
    def blaming(self, phase: str) -> Iterator[None]:
        """Around job code that has no record of its own to point at."""
        try:
            yield
        except JOB_ERRORS as error:
            raise self.blame(phase, error) from None

    def skip(self, failure: BaseException) -> None:
        """Pass over a bad record, or raise its failure if the job may skip no more."""
        allowed = self.spec.max_skipped_records
        if not isinstance(failure, TaskError) or not allowed:
            raise failure from None
        fault = failure.fault
        if len(self.skipped) == allowed:
            message = f"{fault.message} (more than the {allowed:,} bad records it may skip)"
            raise TaskError(
                Fault(fault.phase, message, fault.traceback, fault.position, False, fault.evidence)
            ) from None
        self.skipped.append(Fault(fault.phase, fault.message, position=fault.position))
        self.counters["skipped_records"] += 1


def show(key: Any) -> str:
    text = repr(key)
    return text if len(text) <= 100 else text[:97] + "..."


def _hint(error: BaseException) -> str:
    match error:
        case NameError(name="context"):
            return ". Add `from mapreduce import context`."
        case FileNotFoundError(filename=str(path)) if not Path(path).is_absolute():
            return ". A task has its own working folder. Ship the file in `files`, or with --file."
    return ""


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class _Evidence(BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > MAX_EVIDENCE_BYTES:
            raise OverflowError  # and so a group that is larger than memory is never read whole
        return super().write(data)


def _pickled(record: Any) -> bytes:
    """The `(key, value)` or `(key, values)` to replay, unless it is too large to carry."""
    if record is not None:
        with suppress(Exception):
            cloudpickle.dump(record, evidence := _Evidence())
            return evidence.getvalue()
    return b""
