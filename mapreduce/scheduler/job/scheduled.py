"""One job's tasks and attempts: what to start next, and what each success means.

How the job answers each kind of failure is in `recovery`.
"""

from collections import defaultdict

from mapreduce.history import AttemptRecord, AttemptState, JobFailure, JobState, JobStatus
from mapreduce.protocol import Assignment, Succeeded
from mapreduce.scheduler.clock import Clock
from mapreduce.scheduler.events import Action, Commit, End, Kill, Launch, Submit
from mapreduce.scheduler.job import stragglers
from mapreduce.scheduler.job.ledger import Ledger
from mapreduce.scheduler.job.lineage import Lineage
from mapreduce.scheduler.job.placement import Choice, TaskQueue, locality
from mapreduce.scheduler.job.stragglers import Backups, Pace
from mapreduce.scheduler.job.tasks import Attempt, Task
from mapreduce.scheduler.nodes import STRIKES_TO_SHUN, Nodes

MAX_ROLLBACKS = 2


class ScheduledJob:
    """Tasks wait in the queue for one stage at a time: the earliest that has work to do."""

    def __init__(self, submit: Submit, nodes: Nodes, clock: Clock, actions: list[Action]) -> None:
        self.id = submit.job_id
        self.spec = submit.spec
        self.nodes = nodes
        self.clock = clock
        self.state: JobState = "running"
        self.committing = False
        self.attempts: dict[str, Attempt] = {}
        self.running: dict[str, Attempt] = {}
        self.held: defaultdict[str, dict[Task, None]] = defaultdict(dict)  # partitions, by node
        self.last_launch = 0
        self.lineage = Lineage(submit.spec, submit.plan)
        self.ledger = Ledger(submit, self.lineage)
        self._submit = submit
        self._actions = actions
        self._submitted_at = clock.now
        self._failure: JobFailure | None = None
        self._rollbacks = 0
        self._backups = Backups(nodes)
        self.replan()

    @property
    def active(self) -> bool:
        return self.state == "running" and not self.committing

    @property
    def elapsed_s(self) -> float:
        return self.clock.now - self._submitted_at

    def status(self, state: JobState | None = None) -> JobStatus:
        live = self.running.values()
        return self.ledger.status(state or self.state, self._failure, self.elapsed_s, live)

    # Deciding what to run

    def replan(self) -> None:
        """Work out from scratch which tasks the job waits for, moving on if there are none."""
        self.queue = TaskQueue(self.nodes)
        self._current, self._awaited = self.lineage.earliest_need()
        if self._awaited:
            tasks = (self._current.tasks[index] for index in sorted(self._awaited))
            # Much larger tasks go first, so that the stage does not end with one of them alone.
            for task in sorted(tasks, key=lambda task: -task.input_bytes.bit_length()):
                if not task.running:
                    self.queue.add(task, self.clock.observed)
        elif problem := self.lineage.loop_problem():
            self.end("failed", JobFailure(problem))
        elif not self.lineage.advance():
            self._commit()
        elif failure := self.ledger.broken_limit():
            self.end("failed", failure)
        else:
            self.replan()

    def want(self, task: Task) -> None:
        """Arrange for a task without output to run. A later stage's turn comes by `replan`."""
        if not self.active or task.running or task.run.position > self._current.position:
            return
        if task.run is self._current and task.has_inputs:
            self._awaited.add(task.index)
            self.queue.add(task, self.clock.observed)
        else:
            self.replan()

    def launch_one(self) -> bool:
        choice = self.active and (
            self._backups.choose(Pace.SEVERE)
            or self.queue.pop(self.clock.observed)
            or self._backups.choose(Pace.SLOW)
        )
        if choice:
            self._launch(choice)
        return bool(choice)

    def _launch(self, choice: Choice) -> None:
        task, node = choice
        run, now = task.run, self.clock.observed
        record = AttemptRecord(
            id=f"{self.id}-{self._submit.epoch}-{len(self.attempts) + 1}",
            stage=run.stage_index,
            round=run.round,
            task=task.index,
            node=node.id,
            started_s=self.elapsed_s,
            input_bytes=task.input_bytes,
            locality=locality(task, node, self.nodes),
            backup=bool(task.running),
        )
        attempt = Attempt(task, node, record, now, now, now)
        self.attempts[record.id] = self.running[record.id] = attempt
        self.ledger.records.append(record)
        self.nodes.occupy(node, record.id)
        self.last_launch = self.nodes.launches
        self._backups.running += record.backup
        task.backups += record.backup
        task.running.append(attempt)
        if run.started_s is None:
            run.started_s = record.started_s
        assignment = Assignment(
            job_id=self.id,
            attempt_id=record.id,
            stage=run.stage_index,
            round=run.round,
            task=task.index,
            tasks=len(run.tasks),
            partitions=run.partitions,
            reducers=self._submit.plan.reducers,
            slices=task.split.slices if task.split else [],
            reads=run.reads(task),
            broadcasts={b.stage_index: [t.partition(0) for t in b.tasks] for b in run.broadcasts},
            counters=run.counters_before,
        )
        self._actions.append(Launch(node.id, assignment))

    def find_stragglers(self) -> None:
        if self.spec.backups:
            for backup in self._backups.review(self.running.values(), self.clock.observed):
                if self.queue or backup.node.suspect:
                    self.kill(backup, "The backup was slow too.")

    # Ending attempts

    def close(self, attempt: Attempt, state: AttemptState, message: str = "") -> None:
        record = attempt.record
        record.state, record.message, record.ended_s = state, message, self.elapsed_s
        del self.running[record.id]
        attempt.task.running.remove(attempt)
        self.nodes.vacate(attempt.node, record.id)
        self._backups.running -= record.backup

    def kill(self, attempt: Attempt, message: str, state: AttemptState = "killed") -> None:
        self.close(attempt, state, message)
        self._actions.append(Kill(attempt.node.id, attempt.record.id))

    def succeed(self, attempt: Attempt, success: Succeeded) -> None:
        task, run, record = attempt.task, attempt.task.run, attempt.record
        self.close(attempt, "succeeded")
        attempt.success = success
        record.progress = 1.0
        record.counters = success.result.counters
        record.partition_bytes = [extent.size_bytes for extent in success.partitions]
        record.partition_records = success.result.partition_records
        record.hot_key = success.result.hot_key
        stragglers.note_success(attempt, self.clock.observed)
        self._settle_rivals(attempt)

        task.holder = attempt
        run.missing.discard(task.index)
        if run.partitions:
            self.held[attempt.node.id][task] = None
        earlier = task.winner.success if task.winner else None
        if earlier and earlier.digest == success.digest:
            # Later stages may have been given the first winner's counters, so those stand.
            record.message = "Recomputed lost partitions."
        else:
            if earlier:
                self._roll_back(task)
            if not self.active:
                return
            self.ledger.crown(attempt)
            if run.won == len(run.tasks):
                run.ended_s = self.elapsed_s
            if failure := self.ledger.broken_limit():
                self.end("failed", failure)
                return

        if run is self._current:
            self._awaited.discard(task.index)
        if not self._awaited:
            self.replan()
        elif run.won == 1:
            # There is now a pace to compare with, and the freed slot is not yet given away.
            self.find_stragglers()

    def _settle_rivals(self, winner: Attempt) -> None:
        """The task can be done, so the nodes where it failed or crawled are to blame."""
        task, now = winner.task, self.clock.now
        for rival in list(task.running):
            if winner.record.backup and stragglers.pace(rival, self.clock.observed) is Pace.SEVERE:
                # One that never began may only have waited for a cold worker.
                began = rival.heard_at > rival.started_at
                self.nodes.strike(rival.node.id, now, STRIKES_TO_SHUN if began else 1)
            self.kill(rival, f"Attempt {winner.record.id} finished first.")
        for node_id in task.failed_on:
            if node_id != winner.node.id:
                self.nodes.strike(node_id, now)
        task.failed_on.clear()
        winner.node.strikes = 0

    def _roll_back(self, task: Task) -> None:
        """A rerun differs from what later stages read. Two versions must never be mixed."""
        reason = f"A rerun of {task.name} gave different output."
        discarded = self.lineage.discard_after(task.run)
        for run in discarded:
            self.discard(run.tasks, reason)
        if discarded:
            self._awaited = set()
        self._rollbacks += any(run.started_s is not None for run in discarded)
        if self._rollbacks > MAX_ROLLBACKS:
            message = (
                f"{reason} That has restarted the later stages {self._rollbacks} times. "
                "Make the job deterministic, or run it again on healthy nodes."
            )
            self.end("failed", JobFailure(message, stage=task.run.stage_index))

    def discard(self, tasks: list[Task], reason: str) -> None:
        for task in tasks:
            for attempt in list(task.running):
                self.kill(attempt, reason)
            if task.winner:
                self.ledger.depose(task.winner, reason)
            self.forget_partitions(task)

    def forget_partitions(self, task: Task) -> None:
        if task.holder:
            self.held[task.holder.node.id].pop(task, None)
        task.holder = None
        task.run.missing.add(task.index)

    # Ending the job

    def _commit(self) -> None:
        for attempt in list(self.running.values()):
            self.kill(attempt, "Its output was no longer needed.")
        self.committing = True
        history = self.ledger.history(self.status("succeeded"))
        self._actions.append(Commit(self.id, self.ledger.outputs(), history))

    def end(self, state: JobState, failure: JobFailure | None = None) -> None:
        for attempt in list(self.running.values()):
            self.kill(attempt, "The job failed." if failure else "The job was cancelled.")
        self.state, self._failure = state, failure
        self._actions.append(End(self.id, self.ledger.history(self.status())))
