"""A job's accounts: one winner for each task, and the status and history that follow from them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import islice

from msgspec.structs import replace

from mapreduce.history import (
    AttemptRecord,
    JobFailure,
    JobHistory,
    JobState,
    JobStatus,
    StageStatus,
    describe_position,
)
from mapreduce.protocol import MAX_COUNTERS, MAX_TASKS, Fault, OutputFile, Succeeded
from mapreduce.scheduler.events import Submit
from mapreduce.scheduler.job.lineage import Lineage, total_counters
from mapreduce.scheduler.job.tasks import Attempt, StageRun
from mapreduce.scheduler.stages import task_counts

MAX_LISTED_SKIPS = 1000


class Ledger:
    def __init__(self, submit: Submit, lineage: Lineage) -> None:
        self.records: list[AttemptRecord] = []
        self._submit = submit
        self._lineage = lineage
        self._planned_tasks = task_counts(submit.spec, submit.plan)
        self._counter_names: set[str] = set()
        self._skipped = 0

    def crown(self, attempt: Attempt) -> None:
        """Make this attempt its task's winner."""
        task, run = attempt.task, attempt.task.run
        if task.winner:
            self.depose(task.winner, "A rerun of the task gave different output.")
        task.winner, attempt.record.winner = attempt, True
        run.won += 1
        if run.counted:
            run.counters.update(_contribution(attempt))
            self._counter_names.update(attempt.record.counters)
            self._skipped += len(_success(attempt).result.skipped)

    def depose(self, winner: Attempt, reason: str) -> None:
        run = winner.task.run
        winner.task.winner, winner.record.winner, winner.record.message = None, False, reason
        run.won -= 1
        if run.counted:
            run.counters.subtract(_contribution(winner))
            self._skipped -= len(_success(winner).result.skipped)

    def broken_limit(self) -> JobFailure | None:
        allowed = self._submit.spec.max_skipped_records
        if self._skipped > allowed:
            fault = next(self._skips())
            where = describe_position(fault.position)
            return JobFailure(
                f"{self._skipped:,} records are bad, and the job may skip {allowed:,}. Fix them or "
                f"raise max_skipped_records. The first{where}: {fault.message}",
                fault,
            )
        if len(self._counter_names) > MAX_COUNTERS:
            return JobFailure(
                f"A job may have at most {MAX_COUNTERS:,} counters. "
                "To count by a value from the data, yield that value as a key."
            )
        if self._lineage.task_count > MAX_TASKS:
            return JobFailure(
                f"A job may have at most {MAX_TASKS:,} tasks. Use fewer rounds or fewer reducers."
            )
        return None

    def outputs(self) -> list[OutputFile]:
        return [file for success in self._successes() for file in success.outputs]

    def status(
        self, state: JobState, failure: JobFailure | None, elapsed_s: float, live: Iterable[Attempt]
    ) -> JobStatus:
        submit, runs = self._submit, self._lineage.runs
        running: dict[StageRun, list[Attempt]] = {}
        for attempt in live:
            running.setdefault(attempt.task.run, []).append(attempt)
        stages = [_stage_status(run, running.get(run, [])) for run in runs]
        for index in range(runs[-1].stage_index + 1, len(submit.spec.stages)):
            name, tasks = submit.spec.stages[index].name, self._planned_tasks[index]
            stages.append(StageStatus(name, index, 0, tasks, 0, 0, 0.0, None, None))
        return JobStatus(
            id=submit.job_id,
            name=submit.spec.name,
            state=state,
            output=submit.spec.output,
            submitted_ms=submit.submitted_ms,
            elapsed_s=elapsed_s,
            stages=stages,
            counters=total_counters(runs),
            attempts=len(self.records),
            skipped_records=self._skipped,
            failure=failure,
        )

    def attempts(self, start: int, count: int) -> list[AttemptRecord]:
        # Copies, because callers read them after they have let go of the scheduler's lock.
        return [copy(record) for record in self.records[start : start + count]]

    def history(self, status: JobStatus) -> JobHistory:
        skips = [replace(fault, evidence=b"") for fault in islice(self._skips(), MAX_LISTED_SKIPS)]
        return JobHistory(status, self.attempts(0, len(self.records)), skips)

    def _successes(self) -> Iterator[Succeeded]:
        for run in self._lineage.runs:
            if run.counted:
                yield from (_success(task.winner) for task in run.tasks if task.winner)

    def _skips(self) -> Iterator[Fault]:
        return (fault for success in self._successes() for fault in success.result.skipped)


def _success(attempt: Attempt) -> Succeeded:
    assert attempt.success
    return attempt.success


def _contribution(attempt: Attempt) -> Counter[str]:
    record = attempt.record
    counters = Counter(record.counters)
    if attempt.task.run.stage.feed == "shuffle":
        counters["reduce_tasks"] += 1
    elif attempt.task.split:
        counters["map_tasks"] += 1
        # Input from outside the cluster has no place to be local to.
        if record.locality:
            counters["local_map_tasks"] += record.locality == "node"
            counters["rack_local_map_tasks"] += record.locality == "rack"
    return counters


def _stage_status(run: StageRun, running: list[Attempt]) -> StageStatus:
    partial: dict[int, float] = {}
    for attempt in running:
        if not attempt.task.winner:
            index = attempt.task.index
            partial[index] = max(partial.get(index, 0.0), attempt.record.progress)
    return StageStatus(
        name=run.stage.name,
        stage=run.stage_index,
        round=run.round,
        tasks=len(run.tasks),
        done=run.won,
        running=len(running),
        progress=(run.won + sum(partial.values())) / len(run.tasks),
        started_s=run.started_s,
        ended_s=run.ended_s,
    )
