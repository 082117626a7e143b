"""The operations that only look, with their replies in HDFS's shapes."""

import itertools
import sqlite3
from typing import Any
from urllib.parse import urlsplit

from dfs import wire
from dfs.errors import NotFoundError
from dfs.webhdfs import failures
from dfs.webhdfs.query import Query
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.metadata import tree

Json = dict[str, Any]
_NO_QUOTA = {"quota": -1, "spaceQuota": -1}


class Lookups:
    def __init__(self, cluster: Cluster, files: Files) -> None:
        self._cluster, self._files, self._database = cluster, files, cluster.database

    def status(self, query: Query) -> Json:
        with self._database.read() as db:
            return {"FileStatus": _describe(db, tree.get(db, query.path), "")}

    def check_access(self, query: Query) -> None:
        """Permissions are not enforced, so whatever exists may be used."""
        self.status(query)

    def list_all(self, query: Query) -> Json:
        return self._list(query.path, "", None)[0]

    def list_page(self, query: Query) -> Json:
        page, remaining = self._list(query.path, query.text("startafter"), wire.PAGE_ENTRIES)
        return {"DirectoryListing": {"partialListing": page, "remainingEntries": remaining}}

    def content_summary(self, query: Query) -> Json:
        summary = self._files.summarize(wire.Summarize(query.path))
        counts = {
            "directoryCount": summary.directories,
            "fileCount": summary.files,
            "length": summary.size_bytes,
            "spaceConsumed": summary.stored_bytes,
        }
        return {"ContentSummary": counts | _NO_QUOTA}

    def quota_usage(self, query: Query) -> Json:
        summary = self._files.summarize(wire.Summarize(query.path))
        counts = {
            "fileAndDirectoryCount": summary.directories + summary.files,
            "spaceConsumed": summary.stored_bytes,
        }
        return {"QuotaUsage": counts | _NO_QUOTA}

    def block_locations(self, query: Query) -> Json:
        _, blocks = locate_range(self._cluster, query)
        racks = {node.id: node.rack.strip("/") for node in self._cluster.status().datanodes}
        locations = [_describe_block(*each, racks) for each in blocks.items()]
        return {"BlockLocations": {"BlockLocation": locations}}

    def server_defaults(self, _: Query) -> Json:
        settings = self._cluster.settings
        defaults = {
            "blockSize": settings.block_size_bytes,
            "replication": settings.default_replication,
            "trashInterval": 0,
            # Java insists on the rest, which matter only to HDFS's binary protocol.
            "bytesPerChecksum": 512,
            "checksumType": 2,
            "writePacketSize": 65536,
            "fileBufferSize": 4096,
            "encryptDataTransfer": False,
        }
        return {"FsServerDefaults": defaults}

    def capacity(self, _: Query) -> Json:
        nodes = self._cluster.status().datanodes
        serving = [node for node in nodes if node.state not in ("dead", "decommissioned")]
        used = sum(node.used_bytes for node in serving)
        free = sum(node.free_bytes for node in serving)
        return {"FsStatus": {"capacity": used + free, "used": used, "remaining": free}}

    def _list(self, path: str, after: str, limit: int | None) -> tuple[Json, int]:
        """Entries from one snapshot, and how many follow them."""
        with self._database.read() as db:
            top = tree.find(db, path)
            if not top:
                raise NotFoundError(f"File {path} does not exist.")
            if top.is_directory:
                page = itertools.islice(tree.children(db, top, after), limit)
                entries = [_describe(db, each, each.path.rpartition("/")[2]) for each in page]
            else:
                entries = [_describe(db, top, "")]
            is_full = len(entries) == limit
            remaining = tree.count_children(db, top, entries[-1]["pathSuffix"]) if is_full else 0
        return {"FileStatuses": {"FileStatus": entries}}, remaining


def locate_range(
    cluster: Cluster, query: Query
) -> tuple[wire.FileStatus, dict[int, wire.LocatedBlock]]:
    """A file, and the blocks that the query's range touches, by their offsets."""
    wanted = query.byte_range()
    with cluster.database.read() as db:
        status = tree.get(db, query.path)
        failures.require_file(status)
        blocks = tree.blocks_of(db, status)
    offsets = itertools.accumulate((block.size_bytes for block in blocks), initial=0)
    touched = {
        offset: block
        for offset, block in zip(offsets, blocks, strict=False)
        if max(offset, wanted.start) < min(offset + block.size_bytes, wanted.stop)
    }
    return status, dict(zip(touched, cluster.locate(list(touched.values())), strict=True))


def _describe(db: sqlite3.Connection, status: wire.FileStatus, suffix: str) -> Json:
    return {
        "accessTime": status.accessed_ms,
        "blockSize": status.block_size_bytes,
        "childrenNum": tree.count_children(db, status) if status.is_directory else 0,
        "fileId": status.id,
        "group": status.group,
        "length": status.size_bytes,
        "modificationTime": status.modified_ms,
        "owner": status.owner,
        "pathSuffix": suffix,
        "permission": f"{status.permission:o}",
        "replication": status.replication,
        "storagePolicy": 0,
        "type": "DIRECTORY" if status.is_directory else "FILE",
    }


def _describe_block(offset: int, located: wire.LocatedBlock, racks: dict[str, str]) -> Json:
    urls = {node.id: urlsplit(node.url) for node in located.datanodes}
    return {
        "offset": offset,
        "length": located.block.size_bytes,
        "hosts": [url.hostname for url in urls.values()],
        "names": [url.netloc for url in urls.values()],
        "topologyPaths": [f"/{racks[node]}/{url.netloc}" for node, url in urls.items()],
        "storageTypes": ["DISK"] * len(urls),
        "cachedHosts": [],
        "corrupt": not urls,
    }
