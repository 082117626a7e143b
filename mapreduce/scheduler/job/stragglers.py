"""When an attempt is slow enough to deserve a backup.

Hadoop starts backups only once no task waits. With few slots that lets one straggler hold a large
share of them for a whole stage, so here a severe straggler's backup goes first.
"""

from collections.abc import Iterable
from enum import IntEnum
from itertools import islice
from statistics import median

from mapreduce.scheduler.job.placement import RETRIES_CONSIDERED, Choice, Line, place_away
from mapreduce.scheduler.job.tasks import Attempt
from mapreduce.scheduler.nodes import Nodes

GRACE_S = 1.0
MAX_BACKUPS_PER_TASK = 2
SLOTS_PER_BACKUP = 10


class Pace(IntEnum):
    NORMAL = 0
    SLOW = 1  # under half the median rate
    SEVERE = 2  # under a quarter of it, or on a silent node


class Backups:
    """One job's stragglers, waiting for a second attempt."""

    def __init__(self, nodes: Nodes) -> None:
        self.running = 0
        self._nodes = nodes
        self._waiting = {Pace.SLOW: Line(), Pace.SEVERE: Line()}

    def review(self, attempts: Iterable[Attempt], now: float) -> list[Attempt]:
        """Find the stragglers afresh. Returns the backups that are slow themselves."""
        self._waiting = {Pace.SLOW: Line(), Pace.SEVERE: Line()}
        slow_backups = []
        for attempt in attempts:
            task, its_pace = attempt.task, pace(attempt, now)
            if its_pace is Pace.NORMAL:
                continue
            if len(task.running) == 1:
                # A task whose first backup did not help may be slow by nature.
                self._waiting[Pace.SLOW if task.backups else its_pace][task] = None
            elif attempt is task.running[1]:
                slow_backups.append(attempt)
        return slow_backups

    def choose(self, pace: Pace) -> Choice | None:
        line = self._waiting[pace]
        if self.running >= max(1, self._nodes.slots // SLOTS_PER_BACKUP):
            return None
        for task in list(islice(line, RETRIES_CONSIDERED)):
            spent = task.backups >= MAX_BACKUPS_PER_TASK
            if spent or len(task.running) != 1 or not task.has_inputs:
                del line[task]
            elif choice := place_away(task, self._nodes):
                del line[task]
                return choice
        return None


def note_success(attempt: Attempt, now: float) -> None:
    attempt.task.run.paces.append((now - attempt.started_at) / max(attempt.task.input_bytes, 1))


def pace(attempt: Attempt, now: float) -> Pace:
    if attempt.node.suspect:
        return Pace.SEVERE
    task, progress = attempt.task, attempt.record.progress
    elapsed_s = now - attempt.started_at
    if elapsed_s < GRACE_S or not task.run.paces:
        return Pace.NORMAL
    usual_s = median(task.run.paces) * max(task.input_bytes, 1)
    # Progress is uneven (a reducer sorts before it reads a key), so wait until it is nearly due.
    if elapsed_s < 0.9 * usual_s or elapsed_s <= 2 * progress * usual_s:
        return Pace.NORMAL
    stalled = now - attempt.advanced_at > max(usual_s, GRACE_S)
    if not stalled and (1 - progress) * elapsed_s < progress * usual_s:
        return Pace.NORMAL  # it will finish before a backup could
    return Pace.SEVERE if elapsed_s > 4 * progress * usual_s else Pace.SLOW
