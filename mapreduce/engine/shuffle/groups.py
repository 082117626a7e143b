"""Find the groups in a sorted stream, without holding a large group in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, overload

import numpy as np
import pyarrow as pa

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.columns import Rows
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

    def keys(self) -> pa.Array:
        column = group_keys(self.pairs)
        return column if len(self.bounds) > len(column) else column.take(self.bounds[:-1])


class LargeGroup(Sequence[Any]):
    """The values of a group that is too large for a list. Each pass reads them from disk."""

    def __init__(self, task: Task, batches: list[Pairs]) -> None:
        self.key = columns.decode(group_keys(batches[0])[:1])[0]
        self._path = task.scratch_file()
        self._length = 0
        for batch in batches:
            self.add(batch)

    def add(self, pairs: Pairs) -> None:
        with self._path.open("ab") as file:
            write_frame(file, pairs)
        self._length += pairs.num_rows

    def batches(self) -> Iterator[Pairs]:
        with self._path.open("rb") as file:
            yield from read_frames(file)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(columns.decode(b.column("value")) for b in self.batches())

    def __reversed__(self) -> Iterator[Any]:
        return reversed(list(self))

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        rows = range(self._length)[index]
        if isinstance(rows, int):
            return next(islice(self, rows, None))
        if rows.step < 0:
            return list(self)[index]
        return list(islice(self, rows.start, rows.stop, rows.step))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)  # a reducer may yield its values as they came

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"This key's values exceed the memory budget, so they are a read-only sequence with "
            f"no `{name}`. Loop over them, order them with `group_key`, or raise `memory_bytes`."
        )

    def __repr__(self) -> str:
        return f"<{self._length:,} values on disk>"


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
    key = group_keys(groups.pairs).slice(groups.bounds[largest], 1)
    task.note_group(columns.decode(key)[0], int(sizes[largest]))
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
            self._task.note_group(large.key, len(large))
            self._task.counters["reduce_input_groups"] += 1
            yield large
        elif held:
            pairs = concat(held)
            yield _noted(Groups(pairs, np.array([0, pairs.num_rows])), self._task)
