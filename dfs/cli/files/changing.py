"""`mkdir`, `mv` and `touch`."""

import posixpath
import time

import click

from dfs import paths
from dfs.cli.failures import carrying_on
from dfs.cli.files.arguments import (
    each_match,
    locate,
    matches,
    path_argument,
    paths_argument,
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
