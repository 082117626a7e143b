"""The reduce side of the shuffle: a stable external sort within the task's memory budget."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mapreduce.api.phases import Order, Pairs
from mapreduce.engine.columnar.pairs import (
    buffered,
    concat,
    read_frames,
    write_frame,
)
from mapreduce.engine.task import Task

MAX_RUNS_AT_ONCE = 24


def sorted_batches(batches: Iterator[Pairs], order: Order, task: Task) -> Iterator[Pairs]:
    spills: list[Path] = []
    in_memory: list[Iterator[Pairs]] = []
    for pairs, is_last in buffered(batches, task.buffer_bytes, frugal=True):
        if is_last:
            in_memory.append(order.arrange(pairs, task))
        else:
            spills.append(_spill(order.arrange(pairs, task), task))
        del pairs  # before the next buffer fills
    while len(spills) > MAX_RUNS_AT_ONCE:
        # Only neighbours are merged, so that ties keep their input order.
        starts = range(0, len(spills), MAX_RUNS_AT_ONCE)
        rounds = [list(map(_read, spills[i : i + MAX_RUNS_AT_ONCE])) for i in starts]
        spills = [_spill(_merge(runs, order, task), task) for runs in rounds]
    yield from _merge([*map(_read, spills), *in_memory], order, task)


def _spill(batches: Iterator[Pairs], task: Task) -> Path:
    path = task.scratch_file()
    with path.open("wb") as file:
        for batch in batches:
            write_frame(file, batch)
            task.report()
    task.counters["spills"] += 1
    return path


def _read(path: Path) -> Iterator[Pairs]:
    with path.open("rb") as file:
        yield from read_frames(file)
    path.unlink()


def _merge(runs: list[Iterator[Pairs]], order: Order, task: Task) -> Iterator[Pairs]:
    """Each turn takes, from every run, the rows that nothing still unread can precede."""
    cursors = [_Cursor(run, order, task) for run in runs] if len(runs) > 1 else []
    if not cursors:
        for run in runs:
            yield from run
    while cursors := [cursor for cursor in cursors if cursor.top_up()]:
        leader = min(range(len(cursors)), key=lambda index: cursors[index].last)
        bound = cursors[leader].last
        # The leader may have more rows equal to the bound, which precede those of later runs.
        parts = [c.take(bound, inclusive=index <= leader) for index, c in enumerate(cursors)]
        parts = [part for part in parts if part.num_rows]
        yield from parts if len(parts) == 1 else order.arrange(concat(parts), task)


class _Cursor:
    """The rows of a run that have been read but not yet merged."""

    def __init__(self, run: Iterator[Pairs], order: Order, task: Task) -> None:
        self._run, self._order, self._task = run, order, task
        self._hold(first := next(run))
        self._plenty = first.num_rows // 2

    def _hold(self, pairs: Pairs) -> None:
        self._pairs, self._start, self._end = pairs, 0, len(pairs)
        self._at = self._order.comparables(pairs, self._task)
        self.last: Any = self._at(self._end - 1)

    def top_up(self) -> bool:
        """False once the run is used up."""
        left = self._end - self._start
        if left <= self._plenty and (batch := next(self._run, None)) is not None:
            self._hold(concat([self._pairs.slice(self._start), batch]) if left else batch)
        return self._start < self._end

    def take(self, bound: Any, inclusive: bool) -> Pairs:
        search, start = bisect_right if inclusive else bisect_left, self._start
        if bound is self.last and inclusive:
            self._start = self._end  # so that even an inconsistent comparator makes progress
        else:
            self._start = search(range(self._end), bound, lo=start, key=self._at)
        return self._pairs.slice(start, self._start - start)
