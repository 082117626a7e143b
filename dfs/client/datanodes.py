"""One exchange with one DataNode: storing replicas, fetching spans, or asking for a check."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from dfs import replica, wire
from dfs.errors import DfsError, UnavailableError
from dfs.net.namenode import NameNodeLink

AVOID_S = 10


@dataclass(frozen=True)
class OwnNode:
    """The DataNode that this client runs inside, as a task does."""

    id: str
    replicas: Path


@dataclass
class DataNodes:
    namenode: NameNodeLink
    own: OwnNode | None = None
    direct_reads: bool = True
    _failed_at: dict[str, float] = field(default_factory=dict)

    def rank(self, nodes: list[wire.Address]) -> list[wire.Address]:
        """This client's own node first, and those that just failed it last."""
        recent = time.monotonic() - AVOID_S
        return sorted(
            nodes,
            key=lambda node: (self._failed_at.get(node.url, recent) > recent, not self._owns(node)),
        )

    def avoid(self, node: wire.Address) -> None:
        self._failed_at[node.url] = time.monotonic()

    def blame(self, node: wire.Address, block: wire.Block, error: Exception) -> None:
        """Follow up a failed read. The holder, not the reader, judges whether a replica is bad."""
        if isinstance(error, UnavailableError):
            self.avoid(node)
        elif isinstance(error, OSError):
            with suppress(DfsError):
                self.check(node, [block])

    def store(self, node: wire.Address, count: int, body: list[bytes]) -> wire.Receipt:
        """`body` is `count` replicas, end to end."""
        reply = self.namenode.link.send("PUT", f"{node.url}/replicas/{count}", body)
        return msgspec.json.decode(reply, type=wire.Receipt)

    def fetch(self, node: wire.Address, spans: list[wire.Span]) -> Iterator[bytes]:
        """The spans' bytes, verified, in pieces that never cross from one span to the next."""
        if folder := self._readable_folder(node, spans):
            for span in spans:
                yield from replica.read_file(folder, span)
            return
        request = msgspec.json.encode(spans)
        with self.namenode.link.stream("POST", f"{node.url}/replicas/read", request) as reply:
            for span in spans:
                yield from replica.read_stream(reply, span)

    def check(self, node: wire.Address, blocks: list[wire.Block]) -> dict[str, wire.Defect]:
        """The bad replicas, by block id. The node tells the NameNode about them."""
        return self.namenode.link.call(node.url, wire.CheckReplicas(blocks), wait_s=60)

    def _owns(self, node: wire.Address) -> bool:
        return self.own is not None and self.own.id == node.id

    def _readable_folder(self, node: wire.Address, spans: list[wire.Span]) -> Path | None:
        if self.own and self._owns(node):
            return self.own.replicas
        if not (self.direct_reads and node.url.startswith("http://127.")):
            return None
        grant = wire.GrantRead([span.block.id for span in spans])
        folder = Path(self.namenode.link.call(node.url, grant))
        return folder if os.access(folder, os.X_OK) else None
