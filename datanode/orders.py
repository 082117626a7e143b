"""Carrying out the NameNode's orders, away from the heartbeat's thread."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec

from datanode.store import Store
from dfs import replica, wire
from dfs.client.datanodes import DataNodes
from dfs.errors import DfsError
from dfs.heartbeat import Orders, Replica

log = logging.getLogger(__name__)


class OrderRunner:
    def __init__(self, store: Store, peers: DataNodes, on_done: Callable[[], None]) -> None:
        self._store, self._peers, self._on_done = store, peers, on_done
        self._copies = ThreadPoolExecutor(16, "copy")  # the NameNode caps how many there are
        self._chores = ThreadPoolExecutor(2, "chore")
        self._under_way: set[str] = set()

    def start(self, orders: Orders, session: str) -> None:
        """Orders are repeated until reported done, so skip those that are in hand."""
        if not (orders.copy or orders.verify or orders.delete):
            return
        busy = self._under_way.copy()  # before the ledger: a finished order moves from here to it
        busy |= self._store.ledger.unreported()
        for located in orders.copy:
            if located.block.id not in busy:
                self._submit(self._copies, [located.block.id], partial(self._copy, located))
        if checks := [block for block in orders.verify if block.id not in busy]:
            self._submit(self._chores, [b.id for b in checks], partial(self._verify, checks))
        if doomed := [order for order in orders.delete if order.block_id not in busy]:
            work = partial(self._delete, doomed, session)
            self._submit(self._chores, [order.block_id for order in doomed], work)

    def _submit(
        self, pool: ThreadPoolExecutor, block_ids: list[str], work: Callable[[], bool]
    ) -> None:
        def run() -> None:
            succeeded = False
            try:
                succeeded = work()
            except Exception:
                log.exception("An order failed")
            self._under_way.difference_update(block_ids)
            if succeeded:  # a failure waits for the next heartbeat, so that retries are paced
                self._on_done()

        self._under_way.update(block_ids)
        pool.submit(run)

    def _copy(self, located: wire.LocatedBlock) -> bool:
        block, link = located.block, self._peers.namenode.link
        request = msgspec.json.encode([replica.whole(block)])
        for source in self._peers.rank(located.datanodes):
            try:
                with link.stream("POST", f"{source.url}/replicas/read", request) as stream:
                    self._store.receive(stream, 1, expected=block)
                return True
            except DfsError as error:
                log.warning("Cannot copy %s from %s: %s", block.id, source.id, error)
                self._peers.blame(source, block, error)
        self._store.ledger.note("failed", block.id)
        return False

    def _verify(self, blocks: list[wire.Block]) -> bool:
        results = []
        for block in blocks:
            results.append(self._store.verify(block.id, block) > 0)
            self._store.ledger.note("verified" if results[-1] else "failed", block.id)
        return all(results)

    def _delete(self, doomed: list[Replica], session: str) -> bool:
        for order in doomed:
            self._store.delete(order, session)
        return True
