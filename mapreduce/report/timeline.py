"""Attempts as bars on a time axis, in lanes under the node that ran them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mapreduce.history import AttemptRecord, JobHistory

MAX_BARS = 500
MAX_LANES_PER_NODE = 16


@dataclass
class Bar:
    """An attempt or, in a large job, neighbours in one lane. `attempt` is the most notable."""

    attempt: AttemptRecord
    count: int
    lane: int
    left: float  # shares of the axis
    width: float
    critical: bool


@dataclass
class Row:
    node: str
    lanes: int
    bars: list[Bar]


class Timeline:
    def __init__(self, history: JobHistory) -> None:
        self._now_s = history.status.elapsed_s
        self.critical_path = _critical_path(history)
        self._critical_tasks = set(map(_task_of, self.critical_path))
        step_s = _round_step(self._now_s)
        self.ticks_s = [step_s * n for n in range(max(1, math.ceil(self._now_s / step_s)) + 1)]

        by_node = defaultdict(list)
        for attempt in history.attempts:
            by_node[attempt.node].append(attempt)
        lanes = {node: self._pack(attempts) for node, attempts in by_node.items()}
        self.is_merged = len(history.attempts) > MAX_BARS
        self._bars_per_lane = max(1, MAX_BARS // max(1, sum(map(len, lanes.values()))))
        self.rows = [
            Row(node, len(lanes[node]), self._bars(lanes[node]))
            for node in sorted(lanes, key=lambda node: (len(node), node))
        ]

    def is_critical(self, attempt: AttemptRecord) -> bool:
        return _task_of(attempt) in self._critical_tasks

    def notability(self, attempt: AttemptRecord) -> tuple[bool, ...]:
        """What a reader most needs to see sorts highest."""
        return (
            attempt.state == "failed",
            attempt.state == "lost",
            attempt.backup,
            self.is_critical(attempt),
            attempt.state != "succeeded",
            attempt.locality in ("rack", "remote"),
        )

    def _end_s(self, attempt: AttemptRecord) -> float:
        return end_of(attempt, self._now_s)

    def _pack(self, attempts: list[AttemptRecord]) -> list[list[AttemptRecord]]:
        lanes: list[list[AttemptRecord]] = []
        for attempt in attempts:
            lane = next(
                (each for each in lanes if self._end_s(each[-1]) <= attempt.started_s), None
            )
            if lane:
                lane.append(attempt)
            elif len(lanes) < MAX_LANES_PER_NODE:
                lanes.append([attempt])
            else:
                min(lanes, key=lambda each: self._end_s(each[-1])).append(attempt)
        return lanes

    def _bars(self, lanes: list[list[AttemptRecord]]) -> list[Bar]:
        bars, axis_s = [], self.ticks_s[-1]
        for number, lane in enumerate(lanes):
            for group in self._groups(lane):
                shown = max(group, key=self.notability)
                start_s, end_s = group[0].started_s, max(map(self._end_s, group))
                left, width = start_s / axis_s, (end_s - start_s) / axis_s
                bars.append(Bar(shown, len(group), number, left, width, self.is_critical(shown)))
        return bars

    def _groups(self, lane: list[AttemptRecord]) -> Iterable[list[AttemptRecord]]:
        if not self.is_merged:
            return ([attempt] for attempt in lane)
        groups = defaultdict(list)
        for attempt in lane:
            groups[int(attempt.started_s / self.ticks_s[-1] * self._bars_per_lane)].append(attempt)
        return groups.values()


def end_of(attempt: AttemptRecord, now_s: float) -> float:
    return now_s if attempt.ended_s is None else attempt.ended_s


def _task_of(attempt: AttemptRecord) -> tuple[int, int, int]:
    return attempt.stage, attempt.round, attempt.task


def _critical_path(history: JobHistory) -> list[AttemptRecord]:
    """A stage waits for all of the one before, so its last attempt to end held up the job."""
    status = history.status
    over = {
        (stage.stage, stage.round)
        for stage in status.stages
        if stage.ended_s is not None or status.state != "running"
    }
    ended = [each for each in history.attempts if each.state in ("succeeded", "failed")]
    ended.sort(key=lambda attempt: attempt.ended_s or 0)
    last = {(attempt.stage, attempt.round): attempt for attempt in ended}
    return sorted((last[stage] for stage in over & last.keys()), key=lambda each: each.started_s)


def _round_step(span_s: float) -> float:
    """A round distance between ticks, of which at most six cover the span."""
    least_s = max(span_s / 6, 0.001)
    if least_s > 10:
        steps_s = (15, 30, 60, 120, 300, 600, 900, 1800)
        return next((s for s in steps_s if s >= least_s), 3600 * math.ceil(least_s / 3600))
    unit_s = 10.0 ** math.floor(math.log10(least_s))
    return next(unit_s * n for n in (1, 2, 5, 10) if unit_s * n >= least_s)
