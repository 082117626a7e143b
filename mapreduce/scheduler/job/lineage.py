"""A job's stages as they unfold, and what must be recomputed when partitions are lost.

Unlike Hadoop, a chain keeps nothing in replicated storage between its steps. So a lost partition
is rebuilt from the stage before, and that one from the stage before it, as far back as needed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from mapreduce.protocol import JobSpec, Loop, Plan
from mapreduce.scheduler.job.tasks import StageRun, Task
from mapreduce.scheduler.stages import partition_counts


def total_counters(runs: Iterable[StageRun]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for run in runs:
        total.update(run.counters)
    return dict(sorted(total.items()))


class Lineage:
    def __init__(self, spec: JobSpec, plan: Plan) -> None:
        self.runs: list[StageRun] = []
        self.task_count = 0
        self._spec = spec
        self._plan = plan
        self._partitions = partition_counts(spec, plan)
        self._latest: dict[int, StageRun] = {}  # by stage
        broadcast = {index for stage in spec.stages for index in stage.broadcasts}
        self._uncounted = broadcast - {stage.source for stage in spec.stages}
        self._begin(0, round=0)

    def earliest_need(self) -> tuple[StageRun, set[int]]:
        """The first stage with tasks that must finish for the newest stage to, and those tasks.

        A running task asks for nothing: it may have read its input before that was lost.
        """
        needs: defaultdict[StageRun, set[int]] = defaultdict(set)
        earliest = self.runs[-1]
        needs[earliest] |= earliest.missing
        for run in reversed(self.runs):
            if not needs.get(run):
                continue
            earliest = run
            if idle := {index for index in needs[run] if not run.tasks[index].running}:
                for broadcast in run.broadcasts:
                    needs[broadcast] |= broadcast.missing
                if run.source:
                    lost = run.source.missing
                    needs[run.source] |= lost & idle if run.stage.feed == "forward" else lost
        return earliest, needs[earliest]

    def advance(self) -> bool:
        """Begin the stage that follows the newest one, or return False if there is none."""
        done = self.runs[-1]
        following, round = done.stage_index + 1, 0
        for loop in self._spec.loops:
            if loop.first <= done.stage_index < loop.last:
                round = done.round
            elif self._wants_a_round(loop) and done.round + 1 < loop.max_rounds:
                self._begin(loop.first, done.round + 1, source=done)
                return True
        if following == len(self._spec.stages):
            return False
        self._begin(following, round)
        return True

    def loop_problem(self) -> str | None:
        """Why the round that the newest stage has ended must not pass for a settled loop's last."""
        done = self.runs[-1]
        for loop in (loop for loop in self._spec.loops if loop.last == done.stage_index):
            if loop.must_settle and done.round + 1 == loop.max_rounds and self._wants_a_round(loop):
                return (
                    f"The counter {loop.counter!r} is still above {loop.at_most:,} after "
                    f"{loop.max_rounds} rounds. With `max_rounds`, a loop ends settled or not."
                )
            if done.round == 0 and loop.counter not in (counted := total_counters(self.runs)):
                for guess in get_close_matches(loop.counter, counted, 1, 0.8):
                    return (
                        f"The loop waits on the counter {loop.counter!r}, which nothing counted. "
                        f"Did you mean {guess!r}? If not, count it even when the amount is 0."
                    )
        return None

    def _wants_a_round(self, loop: Loop) -> bool:
        if self.runs[-1].stage_index != loop.last:
            return False
        this_round = self.runs[loop.first - loop.last - 1 :]
        return total_counters(this_round).get(loop.counter, 0) > loop.at_most

    def discard_after(self, run: StageRun) -> list[StageRun]:
        """Forget every later stage. `advance` begins them anew, and decides loops anew."""
        discarded = self.runs[run.position + 1 :]
        if discarded:
            del self.runs[run.position + 1 :]
            self._latest = {kept.stage_index: kept for kept in self.runs}
            self.task_count = sum(len(kept.tasks) for kept in self.runs)
        return discarded

    def _begin(self, index: int, round: int, source: StageRun | None = None) -> None:
        stage = self._spec.stages[index]
        if source is None and stage.source is not None:
            source = self._latest[stage.source]
        run = StageRun(
            position=len(self.runs),
            stage=stage,
            stage_index=index,
            round=round,
            partitions=self._partitions[index],
            source=source,
            broadcasts=[self._latest[broadcast] for broadcast in stage.broadcasts],
            counted=index not in self._uncounted,
            counters_before=total_counters(self._latest.values()),
        )
        if source is None:
            run.tasks = [Task(run, i, s.size_bytes, s) for i, s in enumerate(self._plan.splits)]
        elif stage.feed == "forward":
            run.tasks = [Task(run, t.index, t.partition_bytes(0), None) for t in source.tasks]
        else:
            run.tasks = [
                Task(run, i, sum(task.partition_bytes(i) for task in source.tasks), None)
                for i in range(source.partitions)
            ]
        run.missing = set(range(len(run.tasks)))
        self.runs.append(run)
        self._latest[index] = run
        self.task_count += len(run.tasks)
