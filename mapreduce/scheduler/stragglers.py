"""When an attempt is slow enough to deserve a backup.

Hadoop starts backups only once no task waits. With few slots that lets one straggler hold a large
share of them for a whole stage, so here a severe straggler's backup goes first.
"""

from enum import IntEnum
from statistics import median

from mapreduce.scheduler.tasks import Attempt

GRACE_S = 1.0
MAX_BACKUPS_PER_TASK = 2


class Pace(IntEnum):
    NORMAL = 0
    SLOW = 1  # under half the median rate
    SEVERE = 2  # under a quarter of it, or on a silent node


def max_backups(slots: int) -> int:
    """How many of one job's backups may run at once."""
    return max(1, slots // 10)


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
