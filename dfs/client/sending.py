"""Sending blocks to their DataNodes, several at a time, and going elsewhere when one fails."""

import functools
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from dfs import replica, wire
from dfs.client.datanodes import DataNodes
from dfs.errors import DfsError, StorageError
from dfs.net.namenode import NameNodeLink

# Unlike HDFS there is no pipeline: the client keeps a block until enough nodes have synced it.
IN_FLIGHT_BYTES = 128 << 20
IN_FLIGHT_BATCHES = 4
BATCH_BYTES = 8 << 20
BATCH_BLOCKS = 250


@dataclass
class PendingBlock:
    path: str
    chunks: list[bytes]
    size_bytes: int
    replication: int
    stored: wire.StoredBlock | None = None


class Sender:
    """Sends one upload's blocks. Small ones wait to share a request."""

    def __init__(self, namenode: NameNodeLink, datanodes: DataNodes, upload: str) -> None:
        self._namenode, self._datanodes, self._upload = namenode, datanodes, upload
        self._batch: list[PendingBlock] = []
        self._batch_bytes = 0
        self._in_flight: deque[tuple[Future[None], int]] = deque()

    def add(self, block: PendingBlock, *, alone: bool) -> None:
        """`alone` gives the block its own placement, so that a file spreads over the cluster."""
        if self._batch and (alone or block.replication != self._batch[0].replication):
            self._launch()
        self._batch.append(block)
        self._batch_bytes += block.size_bytes
        if alone or self._batch_bytes >= BATCH_BYTES or len(self._batch) >= BATCH_BLOCKS:
            self._launch()

    def wait(self) -> None:
        """Return when every block is durable."""
        if self._batch:
            self._send(self._batch)
            self._batch, self._batch_bytes = [], 0
        while self._in_flight:
            self._in_flight.popleft()[0].result()

    def _launch(self) -> None:
        while self._in_flight and (
            len(self._in_flight) >= IN_FLIGHT_BATCHES
            or sum(size for _, size in self._in_flight) + self._batch_bytes > IN_FLIGHT_BYTES
        ):
            self._in_flight.popleft()[0].result()
        future = _pool("batches", os.getpid()).submit(self._send, self._batch)
        self._in_flight.append((future, self._batch_bytes))
        self._batch, self._batch_bytes = [], 0

    def _send(self, batch: list[PendingBlock]) -> None:
        replication, own = batch[0].replication, self._datanodes.own
        size_bytes = sum(pending.size_bytes for pending in batch)
        allocation = self._namenode.call(
            wire.Allocate(
                self._upload, len(batch), size_bytes, replication, own.id if own else None
            )
        )
        blocks, body = [], []
        for pending, block_id in zip(batch, allocation.block_ids, strict=True):
            table = replica.make_table(pending.chunks)
            blocks.append(wire.Block(block_id, pending.size_bytes, replica.crc32c(table)))
            body += [replica.make_preamble(blocks[-1], table), *pending.chunks]
            pending.chunks = []
        if size_bytes < len(body) * 4096:  # many tiny writes cost more than one copy
            body = [b"".join(body)]
        receipts = self._replicate(batch[0].path, len(batch), body, allocation, replication)
        for pending, block in zip(batch, blocks, strict=True):
            pending.stored = wire.StoredBlock(block, receipts)

    def _replicate(
        self,
        path: str,
        count: int,
        body: list[bytes],
        allocation: wire.Allocation,
        replication: int,
    ) -> list[wire.Receipt]:
        pool = _pool("replicas", os.getpid())
        untried = self._datanodes.rank(allocation.datanodes)
        receipts: list[wire.Receipt] = []
        failures = []
        while untried and (wanted := replication - len(receipts)):
            nodes, untried = untried[:wanted], untried[wanted:]
            sends = [pool.submit(self._datanodes.store, node, count, body) for node in nodes]
            for node, send in zip(nodes, sends, strict=True):
                try:
                    receipts.append(send.result())
                except DfsError as error:
                    self._datanodes.avoid(node)
                    failures.append(f"{node.id}: {error}")
        if len(receipts) < min(2, replication):
            raise StorageError(
                f"{path}: {len(receipts)} of the {min(2, replication)} DataNodes that a write "
                f"needs took it ({'; '.join(failures)}). Check `dfs cluster status`."
            )
        return receipts


@functools.cache
def _pool(name: str, pid: int) -> ThreadPoolExecutor:
    """Keyed by pid, since threads do not survive a fork."""
    return ThreadPoolExecutor(64, name)
