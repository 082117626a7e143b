"""Background chores that keep the metadata bounded: leases, trash, old results and tombstones."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from dfs.clock import TICK_S
from dfs.errors import DfsError
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.metadata import trash
from namenode.metadata.transaction import Transaction

log = logging.getLogger(__name__)

TOMBSTONES_KEPT_S = 3600  # far longer than any write that was under way at the deletion
FORGET_ROWS = 1000  # for one transaction, so that other writers are not held up

Table = Literal["results", "tombstones"]


@dataclass
class _Chore:
    every_s: float
    run: Callable[[], None]
    last_run: float = 0


class Housekeeping:
    def __init__(self, cluster: Cluster, files: Files) -> None:
        self._cluster = cluster
        timing = cluster.settings.timing
        self._aging_s = min(60, timing.trash_s / 4)
        self._marks = {"results": 0, "tombstones": 0}
        self._chores = [
            _Chore(0, files.expire_leases),
            _Chore(0, self._reap),
            _Chore(self._aging_s, self._age_trash),
            _Chore(timing.results_kept_s, self._forget_results),
            _Chore(TOMBSTONES_KEPT_S, self._forget_tombstones),
        ]

    def run(self) -> None:
        while True:
            time.sleep(TICK_S)
            self.do_chores()

    def do_chores(self) -> None:
        """Those that are due."""
        for chore in self._chores:
            now = self._cluster.clock.now
            if self._cluster.is_writable and now - chore.last_run >= chore.every_s:
                chore.last_run = now
                try:
                    chore.run()
                except DfsError as error:
                    log.warning("A chore must wait: %s", error)

    def _reap(self) -> None:
        while True:
            with self._cluster.database.read() as db:
                if not trash.has_doomed(db):
                    return
            self._cluster.change(trash.reap, frees_space=True)

    def _age_trash(self) -> None:
        with self._cluster.database.read() as db:
            is_empty = not db.execute("SELECT 1 FROM trash").fetchone()
        if not is_empty:
            self._cluster.change(lambda t: trash.age(t, self._aging_s), frees_space=True)

    def _forget_results(self) -> None:
        for rows in self._old_rows("results", "request"):
            self._drop("results", list(rows))

    def _forget_tombstones(self) -> None:
        """A node that is away may still hold the replicas, so it must first be back."""
        for rows in self._old_rows("tombstones", "block"):
            with self._cluster.locked() as manager:
                nodes, blocks = manager.nodes.values(), manager.blocks
                if manager.awaits_reports or any(n.dead and not n.draining for n in nodes):
                    return
                done = {number: b for number, b in rows.items() if b not in blocks.entries}
                blocks.tombstones.difference_update(done.values())
            self._drop("tombstones", list(done))

    def _old_rows(self, table: Table, column: str) -> Iterator[dict[int, str]]:
        """Pages of the rows that were there last time, which takes no clock."""
        with self._cluster.database.read() as db:
            (newest,) = db.execute(f"SELECT max(number) FROM {table}").fetchone()
        after, mark, self._marks[table] = 0, self._marks[table], newest or 0
        query = f"""SELECT number, {column} FROM {table} WHERE number > ? AND number <= ?
            ORDER BY number LIMIT {FORGET_ROWS}"""
        while True:
            with self._cluster.database.read() as db:
                rows = dict(db.execute(query, (after, mark)))
            if not rows:
                return
            yield rows
            after = max(rows)

    def _drop(self, table: Table, numbers: list[int]) -> None:
        def drop(transaction: Transaction) -> None:
            transaction.db.executemany(f"DELETE FROM {table} WHERE number = ?", zip(numbers))

        self._cluster.change(drop, frees_space=True)
