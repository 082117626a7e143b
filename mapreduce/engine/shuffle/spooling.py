"""The map side of the shuffle: cut pairs into partitions.

Unlike Hadoop, a map task does not sort. Each partition keeps its input order, and is sorted once,
by the task that reduces it.
"""

from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise

import numpy as np

from mapreduce.api.phases import Order, Pairs, Partitioner
from mapreduce.engine.columnar.kernels import sort_codes
from mapreduce.engine.columnar.pairs import (
    buffered,
    frame_of,
    take_in_batches,
    weights,
    write_frame,
)
from mapreduce.engine.task import Task

# Large enough for a fair-sized frame in each partition, and small enough for the cache.
BATCHES_AT_ONCE = 16


def write_partitions(
    batches: Iterator[Pairs], order: Order, partitioner: Partitioner, task: Task
) -> None:
    count = task.assignment.partitions
    spool = _Spool(count, task)
    records = np.zeros(count, np.int64)
    for pairs, _ in buffered(batches, BATCHES_AT_ONCE * task.batch_bytes):
        pairs = order.prepare(pairs, task)
        assigned = partitioner.assign(pairs, count, task)
        sizes = np.bincount(assigned, minlength=count)
        records += np.bincount(assigned, weights(pairs), count).astype(np.int64)
        rows = sort_codes(assigned)
        for partition, (start, end) in enumerate(pairwise([0, *np.cumsum(sizes).tolist()])):
            if end > start:
                for batch in take_in_batches(pairs, rows[start:end], 2 * task.batch_bytes):
                    spool.add(partition, batch)
    spool.publish()
    task.partition_records = records.tolist()


def write_only_partition(batches: Iterator[Pairs], task: Task) -> int:
    """Returns its size in bytes."""
    with task.host.create_partition() as file:
        return sum(write_frame(file, batch) for batch in batches)


class _Spool:
    """Partitions fill side by side, but the host takes them one after another."""

    def __init__(self, count: int, task: Task) -> None:
        self._task = task
        self._path = task.scratch_file()
        self._held: list[list[memoryview]] = [[] for _ in range(count)]
        self._held_bytes = 0
        self._spilled: list[list[tuple[int, int]]] = [[] for _ in range(count)]

    def add(self, partition: int, pairs: Pairs) -> None:
        frame = [memoryview(part) for part in frame_of(pairs)]
        size_bytes = sum(map(len, frame))
        self._held[partition] += frame
        self._held_bytes += size_bytes
        self._task.counters["shuffle_bytes"] += size_bytes
        if self._held_bytes > self._task.spec.memory_bytes // 8:
            self._spill()

    def _spill(self) -> None:
        with self._path.open("ab") as file:
            for held, extents in zip(self._held, self._spilled, strict=True):
                if held:
                    extents.append((file.tell(), sum(map(file.write, held))))
                    held.clear()
        self._held_bytes = 0
        self._task.counters["spills"] += 1

    def publish(self) -> None:
        with self._path.open("rb") if any(self._spilled) else BytesIO() as spill:
            for held, extents in zip(self._held, self._spilled, strict=True):
                with self._task.host.create_partition() as file:
                    for offset, size_bytes in extents:
                        spill.seek(offset)
                        file.write(spill.read(size_bytes))
                    for part in held:
                        file.write(part)
                self._task.report()
