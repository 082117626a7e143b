"""All that the job page shows. Its size is bounded, however large the job."""

import heapq
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from mapreduce.history import AttemptRecord, JobHistory
from mapreduce.report.flow import Flow
from mapreduce.report.timeline import Timeline, end_of
from mapreduce.tools.advice import advise

MAX_PROBLEMS = 5


class JobPage:
    """`link` gives the address of an attempt's details, or nothing if there are none."""

    def __init__(self, history: JobHistory, link: Callable[[AttemptRecord], str]) -> None:
        self.history, self.status, self.link = history, history.status, link
        self.stage_names = {stage.stage: stage.name for stage in self.status.stages}
        self.states = Counter(attempt.state for attempt in history.attempts)
        self.backups = sum(attempt.backup for attempt in history.attempts)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.history)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.history)

    @cached_property
    def advice(self) -> str | None:
        return advise(self.history)

    def ran_for_s(self, attempt: AttemptRecord) -> float:
        return end_of(attempt, self.status.elapsed_s) - attempt.started_s

    def task_name(self, attempt: AttemptRecord) -> str:
        round = f", round {attempt.round + 1}" if attempt.round else ""
        return f"{self.stage_names.get(attempt.stage, '')} task {attempt.task}{round}".strip()

    def stage_title(self, stage: int) -> str:
        rounds = sum(each.stage == stage for each in self.status.stages)
        return self.stage_names[stage] + (f", over {rounds:,} rounds" if rounds > 1 else "")

    def problems(self) -> list[AttemptRecord]:
        """One failed attempt for each message, unless the job's own failure already gives it."""
        failure = self.status.failure
        failed = {each.message: each for each in self.history.attempts if each.state == "failed"}
        others = (
            each for each in failed.values() if not failure or each.message not in failure.message
        )
        return list(others)[:MAX_PROBLEMS]

    def most_notable(self, count: int) -> list[AttemptRecord]:
        chosen = heapq.nlargest(count, self.history.attempts, key=self.timeline.notability)
        return sorted(chosen, key=lambda attempt: attempt.started_s)
