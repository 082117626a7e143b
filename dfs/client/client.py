"""`Client`: every operation on a cluster's files, one at a time and in bulk."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from dfs import paths, wire
from dfs.client.batches import batches, json_bytes, path_batches
from dfs.client.datanodes import DataNodes, OwnNode
from dfs.client.reading import FileReader, prefetch
from dfs.client.writing import FileWriter, Mode, Upload
from dfs.errors import NotFoundError
from dfs.net.namenode import NameNodeLink
from dfs.settings import Timing

SMALL_FILE_BYTES = 1 << 20
PREFETCH_BYTES = 16 << 20


class Client:
    """Safe to share between threads, to pickle and to use after a fork.

    With no arguments it reaches `DFS_URL` with `DFS_TOKEN`, or else the cluster in `DFS_HOME`.
    Paths are taken literally: globs belong to the command and to fsspec.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        timing: Timing | None = None,
        direct_reads: bool = True,
    ) -> None:
        self.namenode = NameNodeLink.find(url, token, home, timing)
        self.datanodes = DataNodes(self.namenode, direct_reads=direct_reads)
        self._defaults: tuple[float, wire.ClusterStatus] | None = None

    @classmethod
    def on_node(cls, namenode: NameNodeLink, own: OwnNode) -> Self:
        """A client inside a DataNode or its tasks, which favours that node's disk."""
        client = cls.__new__(cls)
        client.namenode, client.datanodes = namenode, DataNodes(namenode, own)
        client._defaults = None
        return client

    # The cluster

    def status(self) -> wire.ClusterStatus:
        return self.namenode.call(wire.Status())

    def defaults(self) -> wire.ClusterStatus:
        """A recent status, for the replication and block size of new files."""
        if not self._defaults or abs(time.monotonic() - self._defaults[0]) > 1:
            self._defaults = time.monotonic(), self.status()
        return self._defaults[1]

    # Looking

    def stat(self, path: str) -> wire.FileStatus:
        status = self.namenode.call(wire.Stat([paths.normalize(path)]))[0]
        if status is None:
            raise NotFoundError(f"{path}: No such file or directory")
        return status

    def stat_many(self, many: Iterable[str]) -> list[wire.FileStatus | None]:
        return [
            status
            for batch in path_batches(many)
            for status in self.namenode.call(wire.Stat(batch))
        ]

    def listdir(self, path: str, *, recursive: bool = False) -> Iterator[wire.FileStatus]:
        """A folder's entries by name, or its tree with parents first. A file lists as itself."""
        path, after = paths.normalize(path), ""
        while True:
            page = self.namenode.call(wire.List(path, after, recursive))
            yield from page.entries
            if not page.more:
                return
            after = page.entries[-1].path

    def summarize(self, path: str) -> wire.Summary:
        return self.namenode.call(wire.Summarize(paths.normalize(path)), wait_s=60)

    def locate(self, many: Iterable[str]) -> Iterator[wire.LocatedFile]:
        """Each file's blocks and the DataNodes that hold them."""
        for batch in path_batches(many):
            yield from self.namenode.call(wire.Open(batch))

    def trash(self) -> Iterator[wire.TrashEntry]:
        after = 0
        while page := self.namenode.call(wire.ListTrash(after)):
            yield from page
            after = page[-1].id

    # Changing the namespace

    def mkdir(self, *many: str, parents: bool = True, exist_ok: bool = True) -> None:
        for batch in path_batches(many):
            self.namenode.call(wire.MakeDirectories(batch, parents, exist_ok))

    def rename(
        self, source: str, target: str, *, overwrite: bool = False, parents: bool = False
    ) -> None:
        source, target = paths.normalize(source), paths.normalize(target)
        self.namenode.call(wire.Rename(source, target, overwrite, parents))

    def rename_all(self, renames: Iterable[wire.Rename]) -> None:
        """Those that fit in one message, up to a page of them, happen together or not at all."""
        for batch in batches(renames, json_bytes):
            self.namenode.call(wire.RenameAll(batch))

    def delete(
        self, *many: str, recursive: bool = False, trash: bool = True, missing_ok: bool = False
    ) -> None:
        for batch in path_batches(many):
            self.namenode.call(wire.Delete(batch, recursive, trash, missing_ok))

    def restore(self, path: str, target: str | None = None) -> str:
        target = paths.normalize(target) if target else None
        return self.namenode.call(wire.Restore(paths.normalize(path), target))

    def set_attributes(self, *many: str, **attributes: Any) -> None:
        """Takes the fields of `wire.SetAttributes`, such as `replication=2`."""
        for batch in path_batches(many):
            self.namenode.call(wire.SetAttributes(batch, **attributes))

    # Reading

    def open(self, path: str) -> FileReader:
        return self.reader(next(self.locate([path])))

    def reader(self, file: wire.LocatedFile) -> FileReader:
        return FileReader(self.datanodes, file.status.path, file.blocks)

    def read(self, path: str) -> bytes:
        with self.open(path) as reader:
            return reader.read()

    def read_many(self, many: Iterable[str]) -> Iterator[tuple[wire.FileStatus, Iterable[bytes]]]:
        """Each file's status and its bytes in pieces, in order. Small files share requests."""

        def is_small(file: wire.LocatedFile) -> bool:
            return len(file.blocks) == 1 and file.status.size_bytes <= SMALL_FILE_BYTES

        for batch in batches(self.locate(many), lambda f: f.status.size_bytes, PREFETCH_BYTES):
            fetched = prefetch(self.datanodes, [f.blocks[0] for f in batch if is_small(f)])
            for file in batch:
                data = fetched.get(file.blocks[0].block.id) if is_small(file) else None
                yield file.status, [data] if data else self.reader(file).pieces()

    # Writing

    def upload(self) -> Upload:
        """For files that appear together, or many small files: they share requests."""
        return Upload(self)

    @contextmanager
    def create(self, path: str, mode: Mode = "create", **options: Any) -> Iterator[FileWriter]:
        """The file appears whole when the block ends, and not at all if it raises."""
        with self.upload() as upload:
            yield upload.create(path, mode, **options)

    def write(self, path: str, data: bytes, mode: Mode = "create", **options: Any) -> None:
        with self.create(path, mode, **options) as writer:
            writer.write(data)
