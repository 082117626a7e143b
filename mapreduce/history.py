"""What can be known about a job, while it runs and afterwards.

Times that end in `_s` are seconds since the job was submitted.
"""

from typing import Literal

from msgspec import Struct

from mapreduce.protocol import Counters, Fault, HotKey, Position

ATTEMPTS_PER_PAGE = 200

JobState = Literal["running", "succeeded", "failed", "cancelled"]
Locality = Literal["node", "rack", "remote"]
AttemptState = Literal[
    "running",
    "succeeded",
    "failed",  # job code raised, crashed or hung
    "lost",  # its node failed, or a partition that it needed did
    "killed",  # another attempt won, its input was superseded, or the job ended
]


class AttemptRecord(Struct, omit_defaults=True):
    id: str
    stage: int  # with `round`, identifies a StageStatus
    round: int
    task: int
    node: str
    started_s: float
    input_bytes: int
    locality: Locality | None = None  # only for a split that is stored in the cluster
    backup: bool = False
    state: AttemptState = "running"
    ended_s: float | None = None
    winner: bool = False  # its output and counters are the task's
    progress: float = 0.0
    position: Position = Position()
    status: str | None = None  # set by job code
    message: str = ""  # why it did not succeed, or no longer counts
    fault: Fault | None = None  # without evidence, which only the job's failure keeps
    counters: Counters = {}
    partition_bytes: list[int] = []
    partition_records: list[int] = []
    hot_key: HotKey | None = None


class StageStatus(Struct, frozen=True):
    """A stage that has started or is yet to. A loop gives one for each round."""

    name: str
    stage: int  # index into JobSpec.stages
    round: int
    tasks: int
    done: int
    running: int
    progress: float  # from 0 to 1
    started_s: float | None
    ended_s: float | None


class JobFailure(Struct, frozen=True):
    message: str
    fault: Fault | None = None
    attempt_id: str | None = None
    stage: int | None = None  # index into JobSpec.stages


class JobStatus(Struct, frozen=True):
    """Light enough to poll."""

    id: str
    name: str
    state: JobState
    output: str
    submitted_ms: int
    elapsed_s: float
    stages: list[StageStatus] = []
    counters: Counters = {}
    attempts: int = 0
    skipped_records: int = 0
    failure: JobFailure | None = None


class JobHistory(Struct, frozen=True):
    status: JobStatus
    attempts: list[AttemptRecord] = []  # in the order they started
    skipped: list[Fault] = []  # the first thousand, in input order


def describe_position(position: Position) -> str:
    """Where a task was, as the tail of a sentence."""
    if position.key is not None:
        return f" at key {position.key}"
    if position.url is None:
        return ""
    return f" in {position.url}" + ("" if position.offset is None else f", byte {position.offset}")


def job_of(attempt_id: str) -> str:
    return attempt_id.rsplit("-", 2)[0]
