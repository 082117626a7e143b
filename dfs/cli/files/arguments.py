"""From what the user typed to paths: URLs, globs, shared options and shell completion."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import click

from dfs import paths, wire
from dfs.cli.failures import carrying_on
from dfs.client import Client
from dfs.errors import DfsError, InvalidError, NotFoundError
from dfs.transfer import globs
from dfs.transfer.cluster import ClusterStore, split_url
from dfs.transfer.store import Entry, Store

F = TypeVar("F", bound=Callable[..., Any])
URL = re.compile(r"(?:\w+::)*([A-Za-z][\w+.-]*)://")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
human_option = click.option("-h", "--human", is_flag=True, help="Show sizes such as 3.8 K.")


def connect(url: str | None = None) -> Client:
    """One client for each cluster that the command names."""
    clients: dict[str | None, Client] = click.get_current_context().meta.setdefault("clients", {})
    if url not in clients:
        clients[url] = Client(url)
    return clients[url]


def locate(text: str) -> tuple[Client, str]:
    """The cluster and the path that an argument names."""
    if not text:  # a script's unset variable must not mean the root
        raise InvalidError("A path cannot be empty. The root is `/`.")
    if text.startswith("hdfs://"):
        path = "/" + text.removeprefix("hdfs://").partition("/")[2]
        raise InvalidError(f"{text}: hdfs:// is not served. Give a plain path, such as {path}.")
    if (url := URL.match(text)) and url[1] != "dfs":
        raise InvalidError(f"{text}: this must be a path in the DFS. Copy it in with `dfs put`.")
    cluster, path = split_url(text)
    return connect(cluster), paths.normalize(path)


def expand(store: Store, pattern: str) -> list[Entry]:
    if found := globs.expand(store, pattern):
        return found
    raise NotFoundError(f"{pattern}: No such file or directory")


def matches(text: str) -> tuple[Client, list[wire.FileStatus]]:
    """What one argument matches, which may be nothing."""
    client, path = locate(text)
    found = client.stat_many([path])
    if not found[0]:
        pattern = f"{path}/" if text.endswith("/") else path
        found = client.stat_many(each.path for each in globs.expand(ClusterStore(client), pattern))
    return client, [status for status in found if status]


def each_argument(
    texts: Iterable[str], *, missing_ok: bool = False
) -> Iterator[tuple[Client, list[wire.FileStatus]]]:
    """The matches of each argument. One that has none is reported and skipped."""
    for text in texts:
        found: list[wire.FileStatus] = []
        with carrying_on():
            client, found = matches(text)
            if not found and not missing_ok:
                raise NotFoundError(f"{text}: No such file or directory")
        if found:
            yield client, found


def each_match(texts: Iterable[str]) -> Iterator[tuple[Client, wire.FileStatus]]:
    return ((client, status) for client, found in each_argument(texts) for status in found)


def complete_path(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    folder = typed[: typed.rfind("/") + 1] if typed else "/"
    with suppress(DfsError):  # one try, since the shell is waiting
        after = posixpath.join("/", typed[:-1]) if typed != folder else ""
        page = Client().namenode.call_once(wire.List(paths.normalize(folder), after))
        names = (
            folder + posixpath.basename(each.path) + "/" * each.is_directory
            for each in page.entries
        )
        return [name for name in names if name.startswith(typed)]
    return []


def path_argument(name: str, **options: Any) -> Callable[[F], F]:
    return click.argument(name, shell_complete=complete_path, **options)


def paths_argument(*, required: bool = True) -> Callable[[F], F]:
    metavar = "PATH..." if required else "[PATH]..."
    return path_argument("texts", nargs=-1, required=required, metavar=metavar)


def require_sources(ctx: click.Context, _: click.Parameter, sources: object) -> object:
    """click takes a lone argument for DST, and would say that SRC is missing."""
    if not sources:
        raise click.UsageError("Give both SRC and DST.", ctx)
    return sources


def sources_argument(command: F) -> F:
    return path_argument("sources", nargs=-1, metavar="SRC...", callback=require_sources)(command)
