"""What the scheduler is told, and what it asks its driver to do in return.

An event may be repeated or arrive late: one about an attempt or job that has ended does nothing.
"""

from msgspec import Struct

from mapreduce.history import JobHistory
from mapreduce.protocol import Assignment, JobSpec, Outcome, OutputFile, Plan, Position


class NodeUp(Struct, frozen=True):
    """A node takes work. If it was up already, it has restarted and lost what it had."""

    node: str
    host: str
    slots: int  # of the whole host, whose nodes share them
    rack: str = ""


class NodeSuspected(Struct, frozen=True):
    """A node has gone silent, and is the last choice for work, or has been heard again."""

    node: str
    suspect: bool = True


class NodeDown(Struct, frozen=True):
    """A node is gone, with its running attempts and its partitions."""

    node: str


class Submit(Struct, frozen=True):
    job_id: str
    spec: JobSpec
    plan: Plan
    submitted_ms: int  # wall clock, for display only
    # Attempt ids are `JOB-EPOCH-NUMBER`. Submit a job again under a new epoch, and whatever its
    # old attempts say is ignored.
    epoch: int = 0


class Progress(Struct, frozen=True):
    """The task called `report` since the last such event. Never send one just to show life."""

    attempt_id: str
    progress: float
    position: Position = Position()
    status: str | None = None


class Finished(Struct, frozen=True):
    attempt_id: str
    outcome: Outcome
    status: str | None = None  # its last, which may have come after the last `Progress`


class Cancel(Struct, frozen=True):
    """Too late, and so ignored, once `Commit` has been issued."""

    job_id: str


class Committed(Struct, frozen=True):
    """The answer to `Commit`. An error fails the job."""

    job_id: str
    error: str | None = None


class OutputLost(Struct, frozen=True):
    """The other answer to `Commit`: these files lay only on nodes that have gone since."""

    job_id: str
    names: list[str]


class Tick(Struct, frozen=True):
    """Send one every `TICK_S` while there are jobs."""


TICK_S = 0.1

Event = (
    NodeUp
    | NodeSuspected
    | NodeDown
    | Submit
    | Progress
    | Finished
    | Cancel
    | Committed
    | OutputLost
    | Tick
)


class Launch(Struct, frozen=True):
    """Start an attempt now. Deliver it, or report the node down: it is not sent twice."""

    node: str
    assignment: Assignment


class Kill(Struct, frozen=True):
    """Stop an attempt. Its slot already counts as free, and no answer is needed."""

    node: str
    attempt_id: str


class Commit(Struct, frozen=True):
    """Publish these files, all or none, then answer with `Committed`."""

    job_id: str
    outputs: list[OutputFile]
    history: JobHistory  # as it reads if the commit succeeds, to be stored along with it


class End(Struct, frozen=True):
    """The scheduler has forgotten this job. Keep its history and remove its temporary files."""

    job_id: str
    history: JobHistory


Action = Launch | Kill | Commit | End
