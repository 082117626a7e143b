"""What the scheduler and the engine say to each other. Plain data: no job code, no Arrow."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from msgspec import Struct

from dfs.wire import Block

MAX_TASKS = 100_000
MAX_COUNTERS = 1000

Counters = dict[str, int]


class Input(Struct, frozen=True):
    """Files that share a format and a mapper."""

    urls: list[str]  # files, folders or globs, each with its scheme
    splittable: bool = True  # a compressed file is never split, whatever this says
    recursive: bool = False


class InputFile(Struct, frozen=True):
    url: str
    size_bytes: int
    input: int  # index into JobSpec.inputs
    blocks: list[Block] = []  # in the DFS: the file as it stood at submission


class Slice(Struct, frozen=True):
    """The records of a file that start in `[start, end)`. A split is a list of slices."""

    file: InputFile
    start: int
    end: int


class Split(Struct, frozen=True):
    slices: list[Slice]
    nodes: list[str] = []  # those that hold all of it

    @property
    def size_bytes(self) -> int:
        return sum(piece.end - piece.start for piece in self.slices)


class Plan(Struct, frozen=True):
    splits: list[Split]
    reducers: int


class Stage(Struct, frozen=True):
    """One round of tasks. It starts when every stage before it has finished.

    With feed `splits` a task reads a split of the job's input. With `shuffle`, task i reads
    partition i from every task of `source`. With `forward`, task i reads the one partition that
    task i of `source` wrote.
    """

    name: str
    feed: Literal["splits", "shuffle", "forward"]
    source: int | None = None
    # How many partitions each task writes: None for the default reducer count, and 0 for a stage
    # that writes the job's output.
    partitions: int | None = 0
    # Earlier stages, with one partition each, whose whole output every task receives: key samples,
    # for instance. A stage that is read only this way adds nothing to the job's counters.
    broadcasts: list[int] = []


class Loop(Struct, frozen=True):
    """Stages `first` to `last` repeat until `counter`, over one round, is at most `at_most`.

    `first` has feed `forward`, and from the second round on reads `last` of the round before.
    """

    first: int
    last: int
    counter: str
    at_most: int
    max_rounds: int
    must_settle: bool = False  # whether running out of rounds fails the job


class JobSpec(Struct, frozen=True):
    """A job as a runner sees it. The code travels beside it, as an opaque bundle."""

    name: str
    inputs: list[Input]
    output: str  # a URL
    stages: list[Stage]
    loops: list[Loop] = []
    overwrite: bool = False
    split_bytes: int | None = None
    memory_bytes: int = 512 << 20
    task_timeout_s: float = 120
    max_attempts: int = 4
    max_skipped_records: int = 0
    success_marker: bool = True
    backups: bool = True  # whether a slow task may get a second attempt beside the first


class Partition(Struct, frozen=True, array_like=True):
    """Where to find one partition of a finished attempt's output."""

    attempt_id: str
    node: str
    offset: int
    size_bytes: int
    checksum: int


class Assignment(Struct, frozen=True):
    """One attempt at one task."""

    job_id: str
    attempt_id: str
    stage: int  # index into JobSpec.stages
    round: int  # of the enclosing loop, from 0
    task: int
    tasks: int  # in this stage
    partitions: int  # to write
    reducers: int  # the job's default count
    slices: list[Slice] = []
    reads: list[Partition] = []  # in task order, which is input order
    broadcasts: dict[int, list[Partition]] = {}  # by stage, in task order
    counters: Counters = {}  # of the finished stages; a loop gives each stage's latest round


class Position(Struct, frozen=True):
    """Where in its input a task was: a record of a file, or a key group."""

    url: str | None = None
    offset: int | None = None
    key: str | None = None  # as repr shows it, shortened


class Fault(Struct, frozen=True):
    """An exception in job code, or a record that cannot be read."""

    phase: str
    message: str
    traceback: str = ""  # the user's frames only
    position: Position = Position()
    retry: bool = True  # False when another attempt must fail in the same way
    evidence: bytes = b""  # the failing record or group, for replay; opaque to daemons


class TaskError(Exception):
    """How the engine reports a fault. Whatever `TaskHost` raises passes through unwrapped."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


class HotKey(Struct, frozen=True):
    key: str  # as repr shows it, shortened
    records: int


class TaskResult(Struct, frozen=True):
    counters: Counters
    skipped: list[Fault] = []
    partition_records: list[int] = []
    hot_key: HotKey | None = None  # the largest group that the task reduced


class Extent(Struct, frozen=True, array_like=True):
    """One partition within the file that an attempt wrote."""

    offset: int
    size_bytes: int
    checksum: int


class OutputFile(Struct, frozen=True):
    """A file of the job's output that is written but not yet visible."""

    name: str
    size_bytes: int
    location: bytes  # opaque to the scheduler: whatever its driver needs to publish the file


class Succeeded(Struct, frozen=True, tag=True):
    result: TaskResult
    partitions: list[Extent] = []
    digest: str = ""  # of the partitions' bytes: a rerun with another one forces a rollback
    outputs: list[OutputFile] = []


class Faulted(Struct, frozen=True, tag=True):
    """The engine raised `TaskError`."""

    fault: Fault


class Crashed(Struct, frozen=True, tag=True):
    """The task's process died, by a signal for instance. Counts against the task."""

    message: str
    position: Position = Position()


class Interrupted(Struct, frozen=True, tag=True):
    """The node let the task down, with a full disk for instance. Counts against the node."""

    message: str


class FetchFailed(Struct, frozen=True, tag=True):
    """A partition could not be read. Its reader is not blamed."""

    partition: Partition
    reason: Literal["lost", "corrupt", "unreachable"]
    message: str = ""


Outcome = Succeeded | Faulted | Crashed | Interrupted | FetchFailed


class TaskHost(Protocol):
    """All that the engine asks of the place it runs in: a DataNode, the local runner or Spark."""

    @property
    def scratch(self) -> Path:
        """An empty private folder, removed after the attempt."""

    def open_input(self, file: InputFile) -> BinaryIO:
        """The whole file, seekable."""

    def open_partition(self, partition: Partition) -> BinaryIO:
        """The partition's bytes, seekable and already verified."""

    def create_partition(self) -> AbstractContextManager[BinaryIO]:
        """The attempt's next partition. Equal input must give equal bytes."""

    def create_output(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A file of the job's output, such as `part-00000` or `errors/part-00000`."""

    def report(self, progress: float, position: Position, status: str | None = None) -> None:
        """Show that the task is alive and how far along it is, from 0 to 1. Cheap to call."""
