"""Find the groups in a sorted stream, without holding a large group in memory."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, cast

import numpy as np

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import Rows, cut, decode
from mapreduce.engine.columnar.keys import ordinals
from mapreduce.engine.columnar.pairs import (
    concat,
    group_keys,
    group_starts,
    read_frames,
    write_frame,
)
from mapreduce.engine.task import Task

# As Python objects, values take several times the room that they take in a column.
BUDGET_PER_GROUP_BYTE = 32


@dataclass(frozen=True)
class Groups:
    """Whole groups: group i is the rows from `bounds[i]` to `bounds[i + 1]`."""

    pairs: Pairs
    bounds: Rows

    def batches(self) -> Iterator[Pairs]:
        yield self.pairs

    def keys(self) -> list[Any]:
        column = group_keys(self.pairs)
        return decode(column if len(self.bounds) > len(column) else column.take(self.bounds[:-1]))

    def values(self) -> Sequence[Sequence[Any]]:
        return cut(decode(self.pairs.column("value")), self.bounds)


class LargeGroup:
    """One group that is too large for memory, and so lies in a file."""

    def __init__(self, task: Task, batches: list[Pairs]) -> None:
        self._key = group_keys(batches[0]).take([0])
        self._path = task.scratch_file()
        self._offsets: list[int] = []
        self.bounds = [0]  # of the batches, in rows
        for batch in batches:
            self.add(batch)

    def add(self, pairs: Pairs) -> None:
        with self._path.open("ab") as file:
            self._offsets.append(file.tell())
            write_frame(file, pairs)
        self.bounds.append(self.bounds[-1] + pairs.num_rows)

    def batches(self, first: int = 0) -> Iterator[Pairs]:
        with self._path.open("rb") as file:
            file.seek(self._offsets[first])
            yield from read_frames(file)

    def keys(self) -> list[Any]:
        return decode(self._key)

    def values(self) -> Sequence[Sequence[Any]]:
        return [StoredValues(self)]


class StoredValues(Sequence[Any]):
    """What a reducer gets for a large group. It reads like a list, a batch at a time."""

    def __init__(self, group: LargeGroup) -> None:
        self._group = group
        self._batch = lru_cache(2)(lambda at: decode(next(group.batches(at)).column("value")))

    def __len__(self) -> int:
        return self._group.bounds[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(decode(b.column("value")) for b in self._group.batches())

    def __getitem__(self, index: Any) -> Any:
        rows, bounds = range(len(self))[index], self._group.bounds
        if isinstance(rows, range):
            return [self[row] for row in rows]
        at = bisect_right(bounds, rows) - 1
        return self._batch(at)[rows - bounds[at]]

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, list | StoredValues) and len(other) == len(self)
        return alike and list(self) == list(cast(Sequence[Any], other))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)  # a reducer may yield its values as they came

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"This key's values exceed the memory budget, so they are a read-only sequence with "
            f"no `{name}`. Loop over them, order them with `group_key`, or raise `memory_bytes`."
        )

    def __repr__(self) -> str:
        return repr(list(self))


def whole_groups(batches: Iterator[Pairs], task: Task) -> Iterator[Groups | LargeGroup]:
    """Each batch's last group stays open, since the next batch may continue it."""
    open_group = _OpenGroup(task)
    for batch in batches:
        starts = group_starts(batch)
        if open_group.is_continued_by(batch):
            starts = starts[1:]
            open_group.add(batch.slice(0, starts[0]) if len(starts) else batch)
        if len(starts):
            yield from open_group.close()
            first, last = starts[0], starts[-1]
            if last > first:
                yield _noted(Groups(batch.slice(first, last - first), starts - first), task)
            open_group.add(batch.slice(last))
    yield from open_group.close()


def same_group(before: Pairs, after: Pairs) -> bool:
    """Whether the last row of one batch and the first row of the next have one group."""
    return bool(ordinals(group_keys(before)[-1:]).equals(ordinals(group_keys(after)[:1])))


def _noted(groups: Groups, task: Task) -> Groups:
    sizes = np.diff(groups.bounds)
    largest = sizes.argmax()
    if task.hot_key is None or sizes[largest] > task.hot_key.records:
        key = group_keys(groups.pairs).slice(groups.bounds[largest], 1)
        task.note_group(decode(key)[0], int(sizes[largest]))
    task.counters["reduce_input_groups"] += len(sizes)
    return groups


class _OpenGroup:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._latest: Pairs | None = None
        self._held: list[Pairs] = []
        self._large: LargeGroup | None = None

    def is_continued_by(self, batch: Pairs) -> bool:
        return self._latest is not None and same_group(self._latest, batch)

    def add(self, pairs: Pairs) -> None:
        self._latest = pairs
        if self._large is not None:
            self._large.add(pairs)
            return
        self._held.append(pairs)
        held_bytes = sum(batch.nbytes + batch.num_rows for batch in self._held)
        if held_bytes * BUDGET_PER_GROUP_BYTE > self._task.spec.memory_bytes:
            self._large, self._held = LargeGroup(self._task, self._held), []

    def close(self) -> Iterator[Groups | LargeGroup]:
        held, large = self._held, self._large
        self._latest, self._held, self._large = None, [], None
        if large is not None:
            self._task.note_group(large.keys()[0], large.bounds[-1])
            self._task.counters["reduce_input_groups"] += 1
            yield large
        elif held:
            pairs = concat(held)
            yield _noted(Groups(pairs, np.array([0, pairs.num_rows])), self._task)
