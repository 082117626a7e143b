"""`rm` and `rmdir`, and the trash: `trash`, `restore` and `expunge`."""

import fnmatch

import click

from dfs import terminal, wire
from dfs.cli.failures import carrying_on, report
from dfs.cli.files import display
from dfs.cli.files.arguments import (
    connect,
    each_argument,
    each_match,
    json_option,
    locate,
    path_argument,
    paths_argument,
)
from dfs.errors import IsDirectoryError, NotDirectoryError, NotFoundError


@click.command()
@click.option("-r", "-R", "--recursive", is_flag=True, help="Delete folders and what they hold.")
@click.option("-f", "--force", is_flag=True, help="A missing path is no failure.")
@click.option("-skipTrash", "--skip-trash", "for_good", is_flag=True, help="Delete for good.")
@paths_argument()
def rm(texts: tuple[str, ...], recursive: bool, force: bool, for_good: bool) -> None:
    """Move files or folders to the trash, from which `dfs restore` brings them back."""
    for client, found in each_argument(texts, missing_ok=force):
        doomed = []
        for status in found:
            if status.is_directory and not recursive:
                report(IsDirectoryError(f"{status.path}: Is a directory"))
            else:
                doomed.append(status.path)
        with carrying_on():
            client.delete(*doomed, recursive=recursive, trash=not for_good, missing_ok=True)
            terminal.say_all(f"Deleted {path}" for path in doomed)


@click.command()
@paths_argument()
def rmdir(texts: tuple[str, ...]) -> None:
    """Delete empty folders."""
    for client, status in each_match(texts):
        with carrying_on():
            if not status.is_directory:
                raise NotDirectoryError(f"{status.path}: Not a directory")
            client.delete(status.path, trash=False)


@click.command()
@json_option
def trash(as_json: bool) -> None:
    """List what was deleted and can still be restored."""
    entries = list(connect().trash())
    if as_json:
        terminal.say_json(entries)
    elif entries:
        rows = [
            (
                display.local_time(entry.deleted_ms),
                "{}h {:02}m".format(*divmod(int(entry.expires_in_s) // 60, 60)),
                entry.path + "/" * entry.is_directory,
            )
            for entry in entries
        ]
        terminal.say_table([("Deleted", "Expires in", "Path"), *rows])


@click.command()
@click.argument("text", metavar="PATH")
@path_argument("target", metavar="[DST]", required=False)
def restore(text: str, target: str | None) -> None:
    """Bring back what was last deleted at PATH, there or at DST."""
    client, path = locate(text)
    try:
        terminal.say(f"Restored {client.restore(path, locate(target)[1] if target else None)}")
    except NotFoundError:
        deleted = {entry.path for entry in client.trash()}
        found = [
            each for each in fnmatch.filter(deleted, path) if each.count("/") == path.count("/")
        ]
        if target or not found:
            raise
        for each in sorted(found):
            with carrying_on():
                terminal.say(f"Restored {client.restore(each)}")


@click.command()
@click.option("-immediate", "--now", is_flag=True, help="Delete everything in it, for good.")
def expunge(now: bool) -> None:
    """Empty the trash."""
    if now:
        connect().namenode.call(wire.EmptyTrash())
    else:  # Hadoop's plain `-expunge` removes only what has expired, so scripts run it freely
        terminal.warn("Expired files leave the trash by themselves. To empty it, add --now.")
