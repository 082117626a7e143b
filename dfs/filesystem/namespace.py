"""The half of the filesystem that deals in names. Only a missing path reads as missing."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.utils import stringify_path

from dfs import paths, wire
from dfs.client import Client
from dfs.errors import ExistsError, NotDirectoryError, NotFoundError
from dfs.filesystem import selection
from dfs.transfer.cluster import ClusterStore, split_url

Info = dict[str, Any]


class _ChosenCluster:
    """fsspec reuses instances. With this in their key, none outlives a change of cluster."""

    def __get__(self, *_: object) -> list[str | None]:
        return [os.getenv(name) for name in ("DFS_HOME", "DFS_URL", "DFS_TOKEN")]


class Namespace(AbstractFileSystem):  # type: ignore[misc]
    """Listings are never cached, since other clients write too."""

    protocol = "dfs"
    root_marker = "/"
    _chosen_cluster = _ChosenCluster()
    _extra_tokenize_attributes = ("_chosen_cluster",)

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        home: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.client = Client(url, token, home=home)
        self._store = ClusterStore(self.client)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(each) for each in path]
        return paths.join([name for name in split_url(stringify_path(path))[1].split("/") if name])

    @staticmethod
    def _get_kwargs_from_urls(path: str) -> dict[str, str]:
        url = split_url(path)[0]
        return {"url": url} if url else {}

    # Looking

    def info(self, path: str, **kwargs: Any) -> Info:
        return describe(self.client.stat(self._strip_protocol(path)))

    def infos(self, many: list[str]) -> list[Info | None]:
        """`info` in bulk, with None for each path that is missing."""
        statuses = self.client.stat_many(map(self._strip_protocol, many))
        return [describe(status) if status else None for status in statuses]

    def sizes(self, paths: list[str]) -> list[int]:
        found = selection.require(paths, self.client.stat_many(map(self._strip_protocol, paths)))
        return [status.size_bytes for status in found]

    def exists(self, path: str, **kwargs: Any) -> bool:
        return self._type(path) is not None

    def isdir(self, path: str) -> bool:
        return self._type(path) == "directory"

    def isfile(self, path: str) -> bool:
        return self._type(path) == "file"

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], UTC)

    def ls(self, path: str, detail: bool = True, **kwargs: Any) -> list[Any]:
        statuses = self.client.listdir(self._strip_protocol(path))
        return [describe(status) if detail else status.path for status in statuses]

    def walk(
        self,
        path: str,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: Any = "omit",
        **kwargs: Any,
    ) -> Iterator[Any]:
        def handle(error: OSError) -> None:
            if callable(on_error):
                on_error(error)
            elif on_error == "raise" or not isinstance(error, FileNotFoundError):
                raise error

        yield from super().walk(path, maxdepth, topdown, handle, **kwargs)

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **kwargs: Any,
    ) -> Any:
        if maxdepth is not None:
            return super().find(path, maxdepth, withdirs, detail)
        path = self._strip_protocol(path)
        try:
            statuses = [self.client.stat(path), *self.client.listdir(path, recursive=True)]
        except NotFoundError:
            statuses = []
        found = {each.path: each for each in statuses if withdirs or not each.is_directory}
        return {name: describe(found[name]) for name in sorted(found)} if detail else sorted(found)

    def du(
        self,
        path: str,
        total: bool = True,
        maxdepth: int | None = None,
        withdirs: bool = False,
        **kwargs: Any,
    ) -> Any:
        if total and maxdepth is None:
            return self.client.summarize(self._strip_protocol(path)).size_bytes
        found = self.find(path, maxdepth, withdirs, detail=True)
        sizes = {name: info["size"] for name, info in found.items()}
        return sum(sizes.values()) if total else sizes

    def expand_path(
        self, path: Any, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> list[str]:
        found = selection.select(self, self._store, path, recursive, maxdepth)
        return [entry.path for entry in found]

    def _type(self, path: str) -> str | None:
        info = self.infos([path])[0]
        return info["type"] if info else None

    # Changing

    def mkdir(self, path: str, create_parents: bool = True, **kwargs: Any) -> None:
        self.client.mkdir(self._strip_protocol(path), parents=create_parents, exist_ok=False)

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if not (exist_ok and self.isdir(path)):  # looking is cheaper than a commit
            self.client.mkdir(self._strip_protocol(path), exist_ok=exist_ok)

    def rmdir(self, path: str) -> None:
        if self.isfile(path):
            raise NotDirectoryError(f"{path}: Not a directory")
        self.client.delete(self._strip_protocol(path), trash=False)

    def rm_file(self, path: str) -> None:
        self.client.delete(self._strip_protocol(path))

    def rm(
        self, path: Any, recursive: bool = False, maxdepth: int | None = None, trash: bool = True
    ) -> None:
        """Each tree goes in one step: to the trash, unless `trash` is false."""
        whole_trees = recursive and maxdepth is None
        found = self.expand_path(path, recursive and not whole_trees, maxdepth)
        ordered = found if whole_trees else reversed(found)
        self.client.delete(*ordered, recursive=whole_trees, trash=trash, missing_ok=True)

    def mv(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        """Up to 1,000 files or folders move in one step. A file replaces a file."""
        if maxdepth is not None:
            raise ValueError("A folder moves whole, so `mv` takes no maxdepth.")
        if path1 == path2:
            return
        moves = selection.plan_moves(self, self._store, path1, path2)
        if len({target for _, target in moves}) < len(moves):
            raise ExistsError(f"{path2}: two of the sources would get the same name.")
        self.client.rename_all(wire.Rename(*move, overwrite=True, parents=True) for move in moves)


def describe(status: wire.FileStatus) -> Info:
    return {
        "name": status.path,
        "type": "directory" if status.is_directory else "file",
        "size": status.size_bytes,
        "mtime": status.modified_ms / 1000,
        "ino": status.id,
        "replication": status.replication,
        "block_size": status.block_size_bytes,
        "owner": status.owner,
        "group": status.group,
        "permission": status.permission,
    }
