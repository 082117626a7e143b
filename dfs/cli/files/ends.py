"""The two ends of a copy: where each argument is, and which path each file gets."""

import os
import posixpath
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import click

from dfs.cli.failures import carrying_on
from dfs.cli.files.arguments import URL, expand, locate
from dfs.errors import ExistsError, InvalidError, IsDirectoryError, NotDirectoryError
from dfs.replica import CHUNK_BYTES
from dfs.transfer.cluster import ClusterStore
from dfs.transfer.local import LocalStore, is_stream
from dfs.transfer.store import Entry, Pieces, Store

STDIO = "-"
Plan = list[tuple[Entry, str]]


class End(NamedTuple):
    store: Store
    path: str

    @property
    def is_stream(self) -> bool:
        return isinstance(self.store, StreamStore)


class StreamStore(LocalStore):
    """A pipe or a device, such as /dev/null. It takes one file after another."""

    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, files: Iterable[tuple[str, Pieces]], *, overwrite: bool) -> None:
        for _, pieces in files:
            self._output.writelines(pieces)

    @cached_property
    def _output(self) -> BinaryIO:
        """Opened once, since a pipe's reader leaves when it is closed."""
        if self._path == STDIO:
            return sys.stdout.buffer
        return click.get_current_context().with_resource(open(self._path, "wb"))


class StdioStore(StreamStore):
    def look_up(self, many: list[str]) -> list[Entry | None]:
        return [Entry(STDIO, False, 0) for _ in many]

    def read(self, many: list[str]) -> Iterator[Pieces]:
        return (iter(lambda: sys.stdin.buffer.read(CHUNK_BYTES), b"") for _ in many)


_LOCAL = LocalStore()


def on_disk(text: str, **layout: Any) -> End:
    """An argument that is on this machine, unless it is a URL."""
    url = URL.match(text)
    if not text or (url and url[0] == "dfs://"):
        return in_dfs(text, **layout)
    if url and url[0] != "file://":
        from dfs.transfer.remote import RemoteStore  # fsspec is slow to import

        store = RemoteStore(text)
        return End(store, store.path)
    if text in (STDIO, "/dev/stdout"):  # which must not be replaced when it leads to a file
        return End(StdioStore(STDIO), STDIO)
    path = text.removeprefix("file://")
    return End(StreamStore(path) if is_stream(path) else _LOCAL, path)


def in_dfs(text: str, **layout: Any) -> End:
    """An argument that is in the DFS, unless it is a URL."""
    if (url := URL.match(text)) and url[0] != "dfs://":
        return on_disk(text)
    client, path = locate(text)
    return End(ClusterStore(client, **layout), path)


def find_sources(ends: Iterable[End]) -> list[tuple[Store, Entry]]:
    found: list[tuple[Store, Entry]] = []
    for store, pattern in ends:
        with carrying_on():
            found += [(store, entry) for entry in expand(store, pattern)]
    return found


def plan_copies(
    sources: list[tuple[Store, Entry]], target: End, *, is_folder: bool, overwrite: bool
) -> list[tuple[Store, Plan]]:
    """A source that would clash with anything is reported and left out, whole."""
    if target.is_stream:
        return _group(sources, [[_as_stream(entry, target.path)] for _, entry in sources])
    existing = target.store.look_up([target.path])[0]
    is_folder = is_folder or len(sources) > 1 or bool(existing and existing.is_directory)
    if is_folder and existing and not existing.is_directory:
        raise NotDirectoryError(f"{target.path}: Not a directory")
    plans: list[Plan] = [[] for _ in sources]
    for plan, (store, entry) in zip(plans, sources, strict=True):
        with carrying_on():
            plan += _plan_tree(store, entry, target.path, is_folder)
    wanted = [path for plan in plans for _, path in plan]
    taken = dict(zip(wanted, target.store.look_up(wanted), strict=True))
    target.store.check_inside(target.path, wanted)
    planned: set[str] = set()
    accepted: list[Plan] = []
    for plan in plans:
        accepted.append([])
        with carrying_on():
            for entry, path in plan:
                _check_free(entry, path, taken[path], overwrite)
                if path in planned:
                    raise ExistsError(f"{path}: File exists")
            planned.update(path for entry, path in plan if not entry.is_directory)
            accepted[-1] = plan
    return _group(sources, accepted)


def _plan_tree(store: Store, top: Entry, target: str, is_folder: bool) -> Plan:
    if is_folder and isinstance(store, StdioStore):
        raise InvalidError(f"{target}: stdin has no name. Give the path of the new file.")
    name = posixpath.basename(top.path.rstrip("/"))
    if is_folder and name not in ("", ".", ".."):  # as with `cp`, `.` stands for its contents
        target = posixpath.join(target, name)
    plan = [(top, target)]
    for entry in store.walk(top.path) if top.is_directory else []:
        below = entry.path.removeprefix(top.path).lstrip("/")
        if os.pardir in below.split("/"):  # a bucket's keys may hold anything
            raise InvalidError(f"{entry.path}: a name may not be `..`.")
        plan.append((entry, posixpath.join(target, below)))
    return plan


def _as_stream(entry: Entry, path: str) -> tuple[Entry, str]:
    if entry.is_directory:
        raise IsDirectoryError(f"{entry.path}: Is a directory")
    return entry, path


def _check_free(entry: Entry, path: str, existing: Entry | None, overwrite: bool) -> None:
    if not existing or (existing.is_directory and entry.is_directory):
        return
    if existing.is_directory:
        raise IsDirectoryError(f"{path}: Is a directory")
    if entry.is_directory or not overwrite:
        raise ExistsError(f"{path}: File exists")


def _group(sources: list[tuple[Store, Entry]], plans: list[Plan]) -> list[tuple[Store, Plan]]:
    """Neighbours from one store travel together."""
    groups: list[tuple[Store, Plan]] = []
    for (store, _), plan in zip(sources, plans, strict=True):
        if not groups or groups[-1][0] is not store:
            groups.append((store, []))
        groups[-1][1].extend(plan)
    return groups
