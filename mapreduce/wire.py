"""Every message about jobs between a client, the NameNode and the DataNodes.

Calls travel as JSON, like those of `dfs.wire`. A submission, a batch of orders and a report can
outgrow a call, so each travels as a MessagePack body to a route of its own.
"""

from typing import Annotated

from msgspec import Meta, Struct

from dfs.wire import Call, Count, Id, NodeId
from mapreduce.history import AttemptRecord, JobStatus
from mapreduce.protocol import Assignment, Fault, JobSpec
from mapreduce.scheduler.events import Finished, Progress

MAX_BUNDLE_BYTES = 64 << 20
MAX_BODY_BYTES = MAX_BUNDLE_BYTES + (16 << 20)
MAX_WAIT_S = 10.0
DFS_ROOT = "dfs:///"

JobId = Annotated[str, Meta(pattern=r"^job-[0-9a-f]{8}\Z")]
AttemptId = Annotated[str, Meta(pattern=r"^job-[0-9a-f]{8}-[0-9]{1,10}-[0-9]{1,10}\Z")]


def dfs_path(url: str) -> str | None:
    """The path that a URL names in the cluster's own namespace, or None for other storage."""
    return url[len(DFS_ROOT) - 1 :] if url.startswith(DFS_ROOT) else None


# From clients


class Submission(Struct, frozen=True):
    """Posted to `/jobs`, which replies with the job's id, and read back from `/jobs/ID`."""

    key: Id  # chosen by the client, so that a repeated submission makes one job
    spec: JobSpec
    bundle: bytes


class WatchJob(Call[JobStatus], frozen=True):
    """The job's status after `wait_s`, or as soon as it has ended."""

    job_id: str
    wait_s: Annotated[float, Meta(ge=0, le=MAX_WAIT_S)] = 0


class CancelJob(Call[None], frozen=True):
    job_id: str


class ListJobs(Call[list[JobStatus]], frozen=True):
    """Newest first."""


class ListAttempts(Call[list[AttemptRecord]], frozen=True):
    """One page, in the order they started."""

    job_id: str
    start: Count = 0


class ListSkipped(Call[list[Fault]], frozen=True):
    job_id: str


class ReadLog(Call[str], frozen=True):
    job_id: str
    attempt_id: str


# Between the NameNode and a DataNode. A session is one unbroken spell of work: when either side
# restarts, or the node is given up for dead, a new one begins and the node drops all it had.


class Prepare(Struct, frozen=True, tag=True):
    """Comes before a node's first attempt at a job."""

    job_id: JobId
    spec: JobSpec
    bundle: bytes
    upload: Id  # under which the job's output blocks are written
    replication: int
    block_size_bytes: int


class Run(Struct, frozen=True, tag=True):
    assignment: Assignment
    peers: dict[str, str]  # the URL of this node, and of each that the attempt reads from


class Stop(Struct, frozen=True, tag=True):
    attempt_id: str


class Forget(Struct, frozen=True, tag=True):
    """The job has ended, so its files can go."""

    job_id: JobId


Instruction = Prepare | Run | Stop | Forget


class Poll(Struct, frozen=True):
    """Posted to `/tasks/poll`, and held until there are `Instructions` to reply with."""

    node: NodeId
    url: str
    host: str
    slots: Annotated[int, Meta(ge=1)]
    session: Id | None
    received: Count  # how many of the session's instructions the node has; the rest are resent


class Instructions(Struct, frozen=True):
    session: Id
    items: list[Instruction]


class LogPiece(Struct, frozen=True):
    attempt_id: AttemptId
    offset: Count
    data: bytes


class Report(Struct, frozen=True):
    """Posted to `/tasks/report`. Repeating it changes nothing."""

    node: NodeId
    session: Id
    logs: list[LogPiece]
    progress: list[Progress]
    finished: list[Finished]


# To a DataNode. Partition bytes come from `/partitions/ATTEMPT/OFFSET/SIZE`.


class GrantPartitions(Call[str], frozen=True):
    """Leave for a task on this host to read partitions in place. Replies with the folder."""

    job_id: JobId
