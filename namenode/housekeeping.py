"""Background chores that keep the metadata bounded: leases, trash, old results and tombstones."""

import logging
import time
from collections.abc import Callable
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
        self._cluster.change(lambda t: self._drop_old_rows(t, "results"), frees_space=True)

    def _forget_tombstones(self) -> None:
        """A node that is away may still hold the replicas, so it must first be back."""
        with self._cluster.locked() as manager:
            blocks = manager.blocks
            is_away = any(node.dead and not node.draining for node in manager.nodes.values())
            if is_away or not blocks.tombstones.isdisjoint(blocks.entries.keys()):
                return
        with self._cluster.database.read() as db:
            query = "SELECT block FROM tombstones WHERE number <= ?"
            old = [block for (block,) in db.execute(query, [self._marks["tombstones"]])]
        self._cluster.change(lambda t: self._drop_old_rows(t, "tombstones"), frees_space=True)
        with self._cluster.locked():
            blocks.tombstones.difference_update(old)

    def _drop_old_rows(
        self, transaction: Transaction, table: Literal["results", "tombstones"]
    ) -> None:
        """Drop the rows that were there last time, which takes no clock."""
        db = transaction.db
        db.execute(f"DELETE FROM {table} WHERE number <= ?", [self._marks[table]])
        self._marks[table] = db.execute(f"SELECT max(number) FROM {table}").fetchone()[0] or 0
