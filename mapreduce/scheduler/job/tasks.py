"""The scheduler's working record of stages, tasks and attempts."""

from collections import Counter, deque
from dataclasses import dataclass, field

from mapreduce.history import AttemptRecord
from mapreduce.protocol import Counters, Partition, Split, Stage, Succeeded
from mapreduce.scheduler.nodes import Node

PACE_SAMPLES = 15


@dataclass(eq=False, slots=True)
class Attempt:
    task: "Task"
    node: Node
    record: AttemptRecord
    # In observed time.
    started_at: float
    heard_at: float
    advanced_at: float
    success: Succeeded | None = None


@dataclass(eq=False, slots=True)
class Task:
    run: "StageRun"
    index: int
    input_bytes: int
    split: Split | None
    running: list[Attempt] = field(default_factory=list)
    winner: Attempt | None = None  # whose counters and output files count
    holder: Attempt | None = None  # whose partitions can be read: the winner, or an equal rerun
    failures: int = 0
    reruns: int = 0
    backups: int = 0
    failed_on: list[str] = field(default_factory=list)  # nodes, once for each time
    unreachable: list[str] = field(default_factory=list)  # nodes that it could not fetch from

    @property
    def name(self) -> str:
        return f"{self.run.name} task {self.index}"

    @property
    def home(self) -> list[str]:
        """The nodes that hold its input."""
        if self.split:
            return self.split.nodes
        if self.run.source and self.run.stage.feed == "forward":
            holder = self.run.source.tasks[self.index].holder
            return [holder.node.id] if holder else []
        return []

    @property
    def has_inputs(self) -> bool:
        run = self.run
        if any(broadcast.missing for broadcast in run.broadcasts):
            return False
        if run.source and run.stage.feed == "forward":
            return self.index not in run.source.missing
        return not (run.source and run.source.missing)

    @property
    def output_names(self) -> list[str]:
        success = self.winner and self.winner.success
        return [file.name for file in success.outputs] if success else []

    def partition(self, index: int) -> Partition:
        assert self.holder and self.holder.success
        extent = self.holder.success.partitions[index]
        attempt_id, node = self.holder.record.id, self.holder.node.id
        return Partition(attempt_id, node, extent.offset, extent.size_bytes, extent.checksum)

    def partition_bytes(self, index: int) -> int:
        assert self.winner
        return self.winner.record.partition_bytes[index]


@dataclass(eq=False, slots=True)
class StageRun:
    """One round of one stage."""

    position: int  # among the job's runs
    stage: Stage
    stage_index: int
    round: int
    partitions: int
    source: "StageRun | None"
    broadcasts: list["StageRun"]
    counted: bool  # False for a stage that only feeds broadcasts
    counters_before: Counters  # kept, so that a rerun is given what the first attempt was
    tasks: list[Task] = field(default_factory=list)
    missing: set[int] = field(default_factory=set)  # tasks without a holder
    counters: Counter[str] = field(default_factory=Counter)
    won: int = 0
    started_s: float | None = None
    ended_s: float | None = None
    # Seconds per input byte of the latest successes.
    paces: deque[float] = field(default_factory=lambda: deque(maxlen=PACE_SAMPLES))

    @property
    def name(self) -> str:
        return f"{self.stage.name} (round {self.round + 1})" if self.round else self.stage.name

    def reads(self, task: Task) -> list[Partition]:
        if self.source is None:
            return []
        if self.stage.feed == "forward":
            return [self.source.tasks[task.index].partition(0)]
        return [producer.partition(task.index) for producer in self.source.tasks]
