"""`setrep`, `chmod`, `chown` and `chgrp`. Owners and permissions are stored, but not enforced."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from dfs import terminal, wire
from dfs.cli.failures import carrying_on
from dfs.cli.files.arguments import each_argument, paths_argument
from dfs.client import Client
from dfs.errors import BlockMissingError, InvalidError

recursive_option = click.option("-R", "--recursive", is_flag=True, help="And everything below.")
_CLAUSE = r"([ugoa]*)([-+=])([rwx]*)"


@click.command()
@click.option("-w", "--wait", is_flag=True, help="Wait until every block has that many replicas.")
@click.option("-R", "-r", is_flag=True, hidden=True, expose_value=False)
@click.argument("replication", type=click.IntRange(1, wire.MAX_REPLICATION))
@paths_argument()
def setrep(replication: int, texts: tuple[str, ...], wait: bool) -> None:
    """Set how many replicas a file has, or every file in a tree."""
    changed = []
    for client, found in _select(texts, recursive=True):
        if wait:
            _require_datanodes(client, replication)
        files = [entry.path for entry in found if not entry.is_directory]
        with carrying_on():
            client.set_attributes(*files, replication=replication)
            terminal.say_all(f"Replication {replication} set: {path}" for path in files)
            changed.append((client, files))
    for client, files in changed if wait else []:
        for file in client.locate(files):
            print(f"Waiting for {terminal.escape(file.status.path)} ...", end="", flush=True)
            _await_replicas(client, file)
            print(" done")


@click.command(context_settings={"ignore_unknown_options": True})  # `-w` is a mode
@recursive_option
@click.argument("mode")
@paths_argument()
def chmod(mode: str, texts: tuple[str, ...], recursive: bool) -> None:
    """Set permissions, such as 644 or go-w."""
    if not re.fullmatch(rf"[01]?[0-7]{{3}}|{_CLAUSE}(,{_CLAUSE})*", mode):
        raise click.UsageError(f"{mode!r} is not a mode, such as 644 or go-w.")
    for client, found in _select(texts, recursive):
        by_permission = defaultdict(list)
        for entry in found:
            by_permission[_apply(mode, entry.permission)].append(entry.path)
        for permission, many in by_permission.items():
            client.set_attributes(*many, permission=permission)


@click.command()
@recursive_option
@click.argument("names", metavar="OWNER[:GROUP]")
@paths_argument()
def chown(names: str, texts: tuple[str, ...], recursive: bool) -> None:
    """Set the owner, the group, or both."""
    owner, _, group = names.partition(":")
    _set(texts, recursive, owner=owner or None, group=group or None)


@click.command()
@recursive_option
@click.argument("group")
@paths_argument()
def chgrp(group: str, texts: tuple[str, ...], recursive: bool) -> None:
    """Set the group."""
    _set(texts, recursive, group=group)


def _select(
    texts: tuple[str, ...], recursive: bool
) -> Iterator[tuple[Client, list[wire.FileStatus]]]:
    for client, found in each_argument(texts):
        folders = [top.path for top in found if top.is_directory and recursive]
        yield client, found + [e for top in folders for e in client.listdir(top, recursive=True)]


def _set(texts: tuple[str, ...], recursive: bool, **attributes: Any) -> None:
    for client, found in _select(texts, recursive):
        client.set_attributes(*(entry.path for entry in found), **attributes)


def _apply(mode: str, permission: int) -> int:
    if mode.isdigit():
        return int(mode, 8)
    for people, change, rights in re.findall(_CLAUSE, mode):
        people = people.replace("a", "ugo") or "ugo"
        mask = sum({"u": 0o700, "g": 0o070, "o": 0o007}[each] for each in set(people))
        bits = mask & sum({"r": 0o444, "w": 0o222, "x": 0o111}[each] for each in set(rights))
        kept = permission & ~(mask if change == "=" else bits)
        permission = kept if change == "-" else kept | bits
    return permission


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
