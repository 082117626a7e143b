"""A cluster as a `Store`, and the `dfs://` URLs that name one."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from dfs import wire
from dfs.client import Client
from dfs.transfer.store import Entry, Pieces, Store

# Files are published this many at a time, since other writers wait for each publication.
PUBLISH_FILES = 10_000


def split_url(text: str) -> tuple[str | None, str]:
    """The NameNode's URL, if `dfs://host:port/path` names one, and the path."""
    match = re.match(r"dfs://(?:([\w.-]+):(\d+)(?=/|\Z))?", text)
    if not match:
        return None, text
    host, port, path = match[1], match[2], text[match.end() :] or "/"
    if not host:
        return None, path
    # The token crosses a network in the clear only where DFS_URL has asked for that.
    plain = f"http://{host}:{port}"
    is_plain = host in ("localhost", "127.0.0.1") or plain == os.getenv("DFS_URL", "").rstrip("/")
    return plain if is_plain else f"https://{host}:{port}", path


class ClusterStore(Store):
    """`layout` is the `replication` and `block_size_bytes` of the files that it writes."""

    def __init__(self, client: Client, **layout: Any) -> None:
        self.client, self.layout = client, layout

    def look_up(self, many: list[str]) -> list[Entry | None]:
        return [_entry(status) if status else None for status in self.client.stat_many(many)]

    def children(self, folder: str) -> Iterable[Entry]:
        return map(_entry, self.client.listdir(folder))

    def walk(self, folder: str) -> Iterator[Entry]:
        return map(_entry, self.client.listdir(folder, recursive=True))

    def read(self, many: list[str]) -> Iterator[Pieces]:
        return (pieces for _, pieces in self.client.read_many(many))

    def write(self, files: Iterable[tuple[str, Pieces]], *, overwrite: bool) -> None:
        files = iter(files)
        for first in files:
            with self.client.upload() as upload:
                rest = itertools.islice(files, PUBLISH_FILES - 1)
                for path, pieces in itertools.chain([first], rest):
                    writer = upload.create(
                        path, "overwrite" if overwrite else "create", **self.layout
                    )
                    writer.writelines(pieces)
                    writer.close()

    def make_folders(self, many: list[str]) -> None:
        self.client.mkdir(*many)


def _entry(status: wire.FileStatus) -> Entry:
    return Entry(status.path, status.is_directory, status.size_bytes)
