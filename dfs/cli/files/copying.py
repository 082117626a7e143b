"""`put`, `get`, `cp`, `append` and `getmerge`. Either end may be any fsspec URL."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import click

from dfs.cli.files import ends
from dfs.cli.files.arguments import (
    F,
    expand,
    locate,
    path_argument,
    require_sources,
    sources_argument,
)
from dfs.cli.files.ends import End, in_dfs, on_disk
from dfs.cli.files.progress import Meter
from dfs.errors import ExistsError, IsDirectoryError
from dfs.settings import parse_block_size
from dfs.transfer.store import Entry, Store, copy
from dfs.wire import MAX_REPLICATION

force_option = click.option("-f", "--force", is_flag=True, help="Replace files that exist.")
local_sources = click.argument(
    "sources", nargs=-1, metavar="SRC...", callback=require_sources, type=click.Path(readable=False)
)


def _write_options(command: F) -> F:
    for option in (
        click.option(
            "--block-size",
            "block_size_bytes",
            type=parse_block_size,
            metavar="SIZE",
            help="Such as 1M.",
        ),
        click.option(
            "--replication", type=click.IntRange(1, MAX_REPLICATION), help="Copies of each block."
        ),
        # Folders are always copied whole, and Hadoop's -d skips a step that does not exist here.
        click.option("-r", "-R", "-d", is_flag=True, hidden=True, expose_value=False),
        force_option,
    ):
        command = option(command)
    return command


@click.command()
@_write_options
@local_sources
@path_argument("target", metavar="DST")
def put(sources: tuple[str, ...], target: str, force: bool, **layout: Any) -> None:
    """Copy files, folders, URLs or stdin (-) into the DFS."""
    _copy(map(on_disk, sources), in_dfs(target, **layout), target.endswith("/"), force)


@click.command()
@force_option
@click.option("-r", "-R", is_flag=True, hidden=True, expose_value=False)
@path_argument("texts", nargs=-1, required=True, metavar="SRC... [DST]")
def get(texts: tuple[str, ...], force: bool) -> None:
    """Copy files or folders out: to this folder, or to a path, a URL or stdout (-)."""
    *sources, target = texts if len(texts) > 1 else (*texts, ".")
    _copy(map(in_dfs, sources), on_disk(target), target.endswith("/"), force)


@click.command()
@_write_options
@sources_argument
@path_argument("target", metavar="DST")
def cp(sources: tuple[str, ...], target: str, force: bool, **layout: Any) -> None:
    """Copy files or folders within the DFS."""
    _copy(map(in_dfs, sources), in_dfs(target, **layout), target.endswith("/"), force)


@click.command()
@local_sources
@path_argument("target", metavar="DST")
def append(sources: tuple[str, ...], target: str) -> None:
    """Add files, URLs or stdin (-) to the end of a file, all at once or not at all."""
    client, path = locate(target)
    parts = [(store, expand(store, pattern)) for store, pattern in map(on_disk, sources)]
    for entry in (entry for _, entries in parts for entry in entries if entry.is_directory):
        raise IsDirectoryError(f"{entry.path}: Is a directory")
    with Meter(_total(parts)) as meter, client.create(path, "append") as file:
        file.writelines(meter.count(_concatenate(parts)))


@click.command()
@force_option
@click.option("-nl", "--newline", is_flag=True, help="Add a newline after each file.")
@click.option("-skip-empty-file", "--skip-empty", is_flag=True, help="But not after an empty one.")
@sources_argument
@click.argument("target", metavar="DST", type=click.Path(readable=False))
def getmerge(
    sources: tuple[str, ...], target: str, force: bool, newline: bool, skip_empty: bool
) -> None:
    """Join the files of a folder, by name, into one local file, URL or stdout (-)."""
    end = on_disk(target)
    if not end.is_stream and (existing := end.store.look_up([end.path])[0]):
        if existing.is_directory:
            raise IsDirectoryError(f"{target}: Is a directory")
        if not force:
            raise ExistsError(f"{target}: File exists")
    parts = []
    for store, pattern in map(in_dfs, sources):
        for top in expand(store, pattern):
            entries = store.children(top.path) if top.is_directory else [top]
            files = [e for e in entries if not e.is_directory and (e.size_bytes or not skip_empty)]
            parts.append((store, files))
    with Meter(_total(parts), quiet=end.is_stream) as meter:
        pieces = meter.count(_concatenate(parts, b"\n" if newline else b""))
        end.store.write([(end.path, pieces)], overwrite=force)


def _copy(sources: Iterable[End], target: End, is_folder: bool, force: bool) -> None:
    found = ends.find_sources(sources)
    groups = ends.plan_copies(found, target, is_folder=is_folder, overwrite=force)
    total_bytes = sum(entry.size_bytes for _, plan in groups for entry, _ in plan)
    with Meter(total_bytes, quiet=target.is_stream) as meter:
        for store, plan in groups:
            copy(store, target.store, plan, overwrite=force, watch=lambda *f: meter.count(f[-1]))


def _total(parts: list[tuple[Store, list[Entry]]]) -> int:
    return sum(entry.size_bytes for _, entries in parts for entry in entries)


def _concatenate(parts: list[tuple[Store, list[Entry]]], after: bytes = b"") -> Iterator[bytes]:
    for store, neighbours in itertools.groupby(parts, lambda part: part[0]):
        for pieces in store.read([entry.path for _, entries in neighbours for entry in entries]):
            yield from pieces
            yield after
