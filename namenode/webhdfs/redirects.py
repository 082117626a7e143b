"""The operations that move file data. The reply is a URL on a DataNode, with a ticket in it."""

import random
from collections.abc import Sequence
from urllib.parse import urlencode

from dfs import wire
from dfs.errors import BlockMissingError, DfsError, UnavailableError
from dfs.webhdfs import failures
from dfs.webhdfs.credentials import Ticket
from dfs.webhdfs.query import Query, http_url
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.webhdfs.lookups import locate_range


class Redirects:
    def __init__(self, cluster: Cluster, files: Files) -> None:
        self._cluster, self._files = cluster, files
        self._probe = cluster.link.hasty()

    def open(self, query: Query) -> str:
        url = self._read(query, Ticket("OPEN"))
        # Java rewrites the offset at each seek, so the range stays outside the ticket.
        wanted = {"offset": query.number("offset") or 0, "length": query.number("length")}
        return f"{url}&{urlencode({k: v for k, v in wanted.items() if v is not None})}"

    def checksum(self, query: Query) -> str:
        return self._read(query, Ticket("GETFILECHECKSUM"))

    def create(self, query: Query) -> str:
        if not query.flag("createparent", default=True):
            self._require(query.path.rpartition("/")[0])
        replication = query.replication()
        # Java asks for three replicas whatever the cluster's size.
        nodes = sum(node.state != "decommissioned" for node in self._cluster.status().datanodes)
        if replication and nodes < 3:
            replication = min(replication, nodes)
        ticket = Ticket(
            "CREATE",
            owner=query.user,
            overwrite=query.flag("overwrite") or "overwrite" in query.text("createflag").lower(),
            replication=replication,
            block_size_bytes=query.number("blocksize", 1, wire.MAX_BLOCK_BYTES),
            permission=query.permission(0o644),
        )
        return self._url(query, ticket)

    def append(self, query: Query) -> str:
        self._require(query.path)
        return self._url(query, Ticket("APPEND"))

    def _require(self, path: str) -> None:
        if not self._files.stat(wire.Stat([path]))[0]:
            raise failures.not_found(path)

    def _read(self, query: Query, ticket: Ticket) -> str:
        """Refuse here what is bound to fail, since clients report a DataNode's errors badly."""
        status, blocks = locate_range(self._cluster, query)
        failures.require_offset(status, query.number("offset") or 0)
        for offset, located in blocks.items():
            if not located.datanodes:
                raise BlockMissingError(
                    f"{status.path}: no live DataNode holds bytes {offset} to "
                    f"{offset + located.block.size_bytes}. Restart any stopped DataNodes, then "
                    f"run `dfs fsck {status.path}`."
                )
        first = next(iter(blocks.values()), None)
        return self._url(query, ticket, first.datanodes if first else [])

    def _url(self, query: Query, ticket: Ticket, holders: Sequence[wire.Address] = ()) -> str:
        sealed = ticket.seal(self._cluster.link.token, query.path)
        return f"{http_url(self._choose(holders), query.path)}?op={ticket.op}&ticket={sealed}"

    def _choose(self, holders: Sequence[wire.Address]) -> str:
        """Any DataNode can serve any file. Clients try only one, so it must answer right now."""
        nodes = [node for node in self._cluster.status().datanodes if node.state != "dead"]
        held = {holder.id for holder in holders}
        nodes.sort(key=lambda node: (node.state != "live", node.id not in held, random.random()))
        # A node that is only busy fails the hasty probe too, and is then given more time.
        for link, candidates in ((self._probe, nodes), (self._cluster.link, nodes[:3])):
            for node in candidates:
                try:
                    link.send("GET", f"{node.url}/health")
                except DfsError:
                    continue
                return node.url
        raise UnavailableError("No DataNode answers. Check `dfs cluster status`.")
