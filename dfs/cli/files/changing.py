"""`mkdir`, `mv` and `touch`."""

import posixpath
import time

import click

from dfs import paths, wire
from dfs.cli.failures import carrying_on
from dfs.cli.files.arguments import (
    each_argument,
    locate,
    matches,
    path_argument,
    paths_argument,
    sources_argument,
)
from dfs.errors import InvalidError, NotDirectoryError, NotFoundError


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
@sources_argument
@path_argument("target", metavar="DST")
def mv(sources: tuple[str, ...], target: str, force: bool) -> None:
    """Rename a file or folder, or move some into a folder.

    Each SRC moves in one step, also a glob of up to 1,000 paths.
    """
    client, path = locate(target)
    groups, existing = list(each_argument(sources)), client.stat_many([path])[0]
    is_folder = bool(existing and existing.is_directory)
    is_many = sum(len(found) for _, found in groups) > 1
    if not is_folder and (is_many or target.endswith("/")):
        if existing:
            raise NotDirectoryError(f"{path}: Not a directory")
        raise NotFoundError(f"{path}: No such file or directory")
    taken: set[str] = set()  # even -f must not replace what this command has just moved
    for owner, found in groups:
        with carrying_on():
            if owner.namenode.url != client.namenode.url:
                raise InvalidError(f"{found[0].path} is on another cluster. Use `dfs cp`.")
            renames = []
            for status in found:
                if len(found) > 1 and status.path == path:  # as in `mv '/a/*' /a/old`
                    continue
                new = paths.child(path, posixpath.basename(status.path)) if is_folder else path
                renames.append(wire.Rename(status.path, new, force and new not in taken))
                taken.add(new)
            client.rename_all(renames)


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
