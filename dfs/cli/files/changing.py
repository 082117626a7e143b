"""`mkdir`, `mv`, `touch` and `setrep`."""

import posixpath
import time

import click

from dfs import paths, terminal, wire
from dfs.cli.failures import carrying_on
from dfs.cli.files.arguments import (
    each_argument,
    each_match,
    locate,
    matches,
    path_argument,
    paths_argument,
)
from dfs.client import Client
from dfs.errors import BlockMissingError, InvalidError, NotDirectoryError, NotFoundError


@click.command()
@click.option("-p", "--parents", is_flag=True, help="Make missing parents; accept one that exists.")
@paths_argument()
def mkdir(texts: tuple[str, ...], parents: bool) -> None:
    """Make folders."""
    for text in texts:
        with carrying_on():
            client, path = locate(text)
            client.mkdir(path, parents=parents, exist_ok=parents)


@click.command()
@click.option("-f", "--force", is_flag=True, help="Replace a file that exists.")
@path_argument("sources", nargs=-1, required=True, metavar="SRC...")
@path_argument("target", metavar="DST")
def mv(sources: tuple[str, ...], target: str, force: bool) -> None:
    """Rename a file or folder, or move some into a folder. Each moves in one step."""
    client, path = locate(target)
    found, existing = list(each_match(sources)), client.stat_many([path])[0]
    is_folder = bool(existing and existing.is_directory)
    if not is_folder and (len(found) > 1 or target.endswith("/")):
        if existing:
            raise NotDirectoryError(f"{path}: Not a directory")
        raise NotFoundError(f"{path}: No such file or directory")
    moved: set[str] = set()
    for owner, status in found:
        with carrying_on():
            if owner.namenode.url != client.namenode.url:
                raise InvalidError(f"{status.path} is on another cluster. Use `dfs cp`.")
            new = paths.child(path, posixpath.basename(status.path)) if is_folder else path
            client.rename(status.path, new, overwrite=force and new not in moved)
            moved.add(new)


@click.command()
@click.option("-c", "--no-create", is_flag=True, help="Skip files that are missing.")
@click.option("--empty", is_flag=True, help="Fail on a file that is not empty.")
@paths_argument()
def touch(texts: tuple[str, ...], no_create: bool, empty: bool) -> None:
    """Make an empty file, or set the times of one that exists to now."""
    for text in texts:
        with carrying_on():
            client, found = matches(text)
            for status in found:
                if empty and (status.size_bytes or status.is_directory):
                    raise InvalidError(f"`{status.path}': Not a zero-length file")
            now_ms = time.time_ns() // 1_000_000
            client.set_attributes(*(s.path for s in found), modified_ms=now_ms, accessed_ms=now_ms)
            if not found and not no_create:
                client.write(locate(text)[1], b"", "append")  # harmless if it has just appeared


@click.command()
@click.option("-w", "--wait", is_flag=True, help="Wait until every block has that many replicas.")
@click.option("-R", "-r", is_flag=True, hidden=True, expose_value=False)
@click.argument("replication", type=click.IntRange(1, wire.MAX_REPLICATION))
@paths_argument()
def setrep(replication: int, texts: tuple[str, ...], wait: bool) -> None:
    """Set how many replicas a file has, or every file in a tree."""
    changed = []
    for client, found in each_argument(texts):
        if wait:
            _require_datanodes(client, replication)
        with carrying_on():
            files = [
                entry.path
                for top in found
                for entry in (
                    client.listdir(top.path, recursive=True) if top.is_directory else [top]
                )
                if not entry.is_directory
            ]
            client.set_attributes(*files, replication=replication)
            terminal.say_all(f"Replication {replication} set: {path}" for path in files)
            changed.append((client, files))
    for client, files in changed if wait else []:
        for file in client.locate(files):
            print(f"Waiting for {terminal.escape(file.status.path)} ...", end="", flush=True)
            _await_replicas(client, file)
            print(" done")


def _await_replicas(client: Client, file: wire.LocatedFile) -> None:
    path = file.status.path
    while counts := {len(block.datanodes) for block in file.blocks} - {file.status.replication}:
        if 0 in counts:
            raise BlockMissingError(f"{path} has a block with no replica. Run `dfs fsck {path}`.")
        _require_datanodes(client, file.status.replication)
        time.sleep(0.05)
        file = next(client.locate([path]))


def _require_datanodes(client: Client, replication: int) -> None:
    live = sum(node.state in ("live", "suspect") for node in client.status().datanodes)
    if live < replication:
        raise InvalidError(
            f"{replication} replicas need {replication} live DataNodes, but there are {live}. "
            "Run `dfs cluster add`, or leave out -w."
        )
