"""The DataNode's record of its replicas, and of the changes that the NameNode has yet to apply.

It is kept in memory, so that a heartbeat never waits for the disk.
"""

import itertools
import threading
from collections import deque
from collections.abc import Iterable
from typing import Literal

from dfs.heartbeat import PAGE_REPLICAS, Change, Replica, ReportPage


class Ledger:
    def __init__(self) -> None:
        self.used_bytes = 0
        self.session: str | None = None
        self._lock = threading.Condition()
        self._replicas: dict[str, Replica] = {}
        self._sizes: dict[str, int] = {}
        self._sequence = 0
        self._unapplied: deque[Change] = deque()

    def get(self, block_id: str) -> Replica | None:
        return self._replicas.get(block_id)

    def has_good(self, block_id: str) -> bool:
        held = self._replicas.get(block_id)
        return held is not None and not held.corrupt

    def block_ids(self) -> list[str]:
        with self._lock:
            return list(self._replicas)

    def add(self, sizes: dict[str, int], *, corrupt: bool = False) -> int:
        """Record durable replicas. Returns their copy number, which is the last change's."""
        with self._lock:
            copy = self._sequence + len(sizes)
            for block_id, size_bytes in sizes.items():
                self._replicas[block_id] = Replica(block_id, copy, corrupt)
                self.used_bytes += size_bytes - self._sizes.get(block_id, 0)
                self._sizes[block_id] = size_bytes
                self._log("corrupt" if corrupt else "stored", block_id, copy)
            return copy

    def mark_corrupt(self, replica: Replica) -> None:
        with self._lock:
            self._replicas[replica.block_id] = Replica(replica.block_id, replica.copy, True)
            self._log("corrupt", replica.block_id, replica.copy)

    def note(self, kind: Literal["verified", "failed"], block_id: str) -> None:
        with self._lock:
            self._log(kind, block_id)

    def remove(self, block_id: str) -> None:
        with self._lock:
            self._forget(block_id)

    def withdraw(self, order: Replica, session: str) -> bool:
        """Accept an order to delete, unless it is from an earlier session or for another copy."""
        with self._lock:
            held = self._replicas.get(order.block_id)
            if session != self.session or (held and held.copy != order.copy):
                return False
            self._forget(order.block_id)
            return True

    def start_session(self, session: str) -> None:
        with self._lock:
            self.session = session

    def changes(self) -> list[Change]:
        with self._lock:
            return list(itertools.islice(self._unapplied, PAGE_REPLICAS))

    def acknowledge(self, applied: int) -> None:
        with self._lock:
            while self._unapplied and self._unapplied[0].sequence <= applied:
                self._unapplied.popleft()
            self._lock.notify_all()

    def wait_until_applied(self, timeout_s: float) -> None:
        with self._lock:
            latest, waiting = self._sequence, self._unapplied
            self._lock.wait_for(lambda: not waiting or waiting[0].sequence > latest, timeout_s)

    def unreported(self) -> set[str]:
        """Blocks with news on its way. An order about one was given without that news."""
        with self._lock:
            return {change.block_id for change in self._unapplied}

    def report(self) -> Iterable[ReportPage]:
        with self._lock:
            sequence, replicas = self._sequence, list(self._replicas.values())
        starts = range(0, max(len(replicas), 1), PAGE_REPLICAS)
        return [
            ReportPage(sequence, number, start == starts[-1], replicas[start : start + starts.step])
            for number, start in enumerate(starts)
        ]

    def _forget(self, block_id: str) -> None:
        self._replicas.pop(block_id, None)
        self.used_bytes -= self._sizes.pop(block_id, 0)
        self._log("gone", block_id)

    def _log(
        self,
        kind: Literal["stored", "verified", "corrupt", "gone", "failed"],
        block_id: str,
        copy: int = 0,
    ) -> None:
        self._sequence += 1
        self._unapplied.append(Change(self._sequence, kind, block_id, copy))
