"""Carrying out the NameNode's orders, away from the heartbeat's thread."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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
        for batch in self._batches(each for each in orders.copy if each.block.id not in busy):
            block_ids = [each.block.id for each in batch]
            self._submit(self._copies, block_ids, partial(self._copy_batch, batch))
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

    def _batches(self, copies: Iterable[wire.LocatedBlock]) -> Iterator[list[wire.LocatedBlock]]:
        """Small blocks with the same best source travel together."""
        by_source = defaultdict(list)
        for located in copies:
            if located.datanodes and located.block.size_bytes <= replica.CHUNK_BYTES:
                by_source[self._peers.rank(located.datanodes)[0]].append(located)
            else:
                yield [located]
        yield from by_source.values()

    def _copy_batch(self, batch: list[wire.LocatedBlock]) -> bool:
        if len(batch) > 1:
            with suppress(DfsError):  # going one at a time finds which block or source is at fault
                self._fetch(self._peers.rank(batch[0].datanodes)[0], [b.block for b in batch])
                return True
        return sum(map(self._copy, batch)) == len(batch)

    def _fetch(self, source: wire.Address, blocks: list[wire.Block]) -> None:
        link, request = self._peers.namenode.link, [replica.whole(block) for block in blocks]
        url = f"{source.url}/replicas/read"
        with link.stream("POST", url, msgspec.json.encode(request)) as stream:
            self._store.receive(stream, blocks)

    def _copy(self, located: wire.LocatedBlock) -> bool:
        block = located.block
        for source in self._peers.rank(located.datanodes):
            try:
                self._fetch(source, [block])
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
