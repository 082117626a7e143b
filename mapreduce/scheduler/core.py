"""The scheduler: events in, actions out. The driver holds a lock for `handle`, then acts."""

from typing import assert_never

from mapreduce.history import (
    ATTEMPTS_PER_PAGE,
    AttemptRecord,
    JobFailure,
    JobHistory,
    JobStatus,
    job_of,
)
from mapreduce.scheduler.clock import Clock
from mapreduce.scheduler.events import (
    Action,
    Cancel,
    Committed,
    Event,
    Finished,
    NodeDown,
    NodeSuspected,
    NodeUp,
    OutputLost,
    Progress,
    Submit,
    Tick,
)
from mapreduce.scheduler.job import recovery
from mapreduce.scheduler.job.scheduled import ScheduledJob
from mapreduce.scheduler.job.tasks import Attempt
from mapreduce.scheduler.nodes import Nodes
from mapreduce.scheduler.stages import check_spec

NO_NODES_S = 60.0


class Scheduler:
    def __init__(self) -> None:
        self._nodes = Nodes()
        self._clock = Clock()
        self._jobs: dict[str, ScheduledJob] = {}
        self._actions: list[Action] = []
        self._could_work_at = 0.0

    def handle(self, event: Event, now: float) -> list[Action]:
        """`now` is a monotonic clock's reading. `Submit` raises `InvalidError` for a bad spec."""
        self._clock.advance(now)
        if self._nodes.by_id or not self._jobs:
            self._could_work_at = self._clock.observed
        self._nodes.pardon(now)
        self._apply(event)
        # Progress frees no slot, and is by far the most frequent event.
        if not isinstance(event, Progress):
            self._jobs = {id: job for id, job in self._jobs.items() if job.state == "running"}
            self._fill_slots()
        actions = self._actions.copy()
        self._actions.clear()
        return actions

    @property
    def slots(self) -> int:
        return self._nodes.slots

    @property
    def job_ids(self) -> list[str]:
        """The jobs that have not ended. Only these can be asked about."""
        return list(self._jobs)

    def status(self, job_id: str) -> JobStatus:
        return self._jobs[job_id].status()

    def history(self, job_id: str) -> JobHistory:
        return self._jobs[job_id].ledger.history(self.status(job_id))

    def attempts(
        self, job_id: str, start: int = 0, count: int = ATTEMPTS_PER_PAGE
    ) -> list[AttemptRecord]:
        return self._jobs[job_id].ledger.attempts(start, count)

    def running(self, node_id: str) -> list[str]:
        """The attempts that should be running on a node."""
        node = self._nodes.by_id.get(node_id)
        return list(node.running) if node else []

    def _apply(self, event: Event) -> None:
        match event:
            case Progress():
                if attempt := self._running_attempt(event.attempt_id):
                    self._note_progress(attempt, event)
            case Finished(attempt_id, outcome, status):
                if attempt := self._running_attempt(attempt_id):
                    if status is not None:
                        attempt.record.status = status
                    recovery.finish(self._jobs[job_of(attempt_id)], attempt, outcome)
            case Tick():
                self._tick()
            case NodeUp(node_id, host, slots, rack):
                self._lose(node_id)
                self._nodes.add(node_id, host, rack, slots)
            case NodeSuspected(node_id, suspect):
                if node := self._nodes.by_id.get(node_id):
                    self._nodes.set_suspect(node, suspect)
            case NodeDown(node_id):
                self._lose(node_id)
            case Submit(job_id, spec, plan):
                if job_id not in self._jobs:
                    check_spec(spec, plan)
                    self._jobs[job_id] = ScheduledJob(
                        event, self._nodes, self._clock, self._actions
                    )
            case Cancel(job_id):
                if (job := self._jobs.get(job_id)) and job.active:
                    job.end("cancelled")
            case Committed(job_id, error):
                if (job := self._jobs.get(job_id)) and job.committing:
                    if error is None:
                        job.end("succeeded")
                    else:
                        job.end("failed", JobFailure(error))
            case OutputLost(job_id, names):
                if (job := self._jobs.get(job_id)) and job.committing:
                    recovery.lose_output(job, set(names))
            case _:
                assert_never(event)

    def _running_attempt(self, attempt_id: str) -> Attempt | None:
        job = self._jobs.get(job_of(attempt_id))
        return job.running.get(attempt_id) if job else None

    def _note_progress(self, attempt: Attempt, event: Progress) -> None:
        record = attempt.record
        attempt.heard_at = self._clock.observed
        if event.progress > record.progress:
            attempt.advanced_at, record.progress = attempt.heard_at, min(event.progress, 1.0)
        record.position = event.position
        if event.status is not None:
            record.status = event.status

    def _tick(self) -> None:
        stranded = self._clock.observed - self._could_work_at > NO_NODES_S
        for job in self._jobs.values():
            if stranded and job.active:
                message = f"No DataNode has been up for {NO_NODES_S:g} s. Run `dfs cluster status`."
                job.end("failed", JobFailure(message))
            recovery.kill_hung(job)
            job.find_stragglers()

    def _lose(self, node_id: str) -> None:
        if node := self._nodes.by_id.get(node_id):
            self._nodes.remove(node)
            for job in self._jobs.values():
                attempts = [job.running[id] for id in node.running if id in job.running]
                recovery.lose_node(job, node_id, attempts)

    def _fill_slots(self) -> None:
        """Each free slot goes to the job with the fewest running attempts that can use it."""
        for host in self._nodes.take_opened():
            for job in self._jobs.values():
                job.queue.offer(host)
        takers = list(self._jobs.values())
        while takers and self._nodes.has_room:
            job = min(takers, key=lambda job: (len(job.running), job.last_launch))
            if not job.launch_one():
                takers.remove(job)
