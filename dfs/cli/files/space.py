"""`du`, `count` and `df`."""

import click

from dfs import terminal, wire
from dfs.cli.files import display
from dfs.cli.files.arguments import (
    connect,
    each_match,
    human_option,
    json_option,
    locate,
    path_argument,
    paths_argument,
)
from dfs.client import Client


@click.command()
@click.option("-s", "--summary", is_flag=True, help="Only the total of each PATH.")
@human_option
@json_option
@paths_argument(required=False)
def du(texts: tuple[str, ...], summary: bool, human: bool, as_json: bool) -> None:
    """Show sizes: as read, and as stored with every replica."""
    rows = [
        (entry.path, _summarize(client, entry))
        for client, top in each_match(texts or ["/"])
        for entry in (client.listdir(top.path) if top.is_directory and not summary else [top])
    ]
    if as_json:
        _say_json(rows)
    else:
        terminal.say_table(
            (display.size(each.size_bytes, human), display.size(each.stored_bytes, human), path)
            for path, each in rows
        )


@click.command()
@click.option("-v", "header", is_flag=True, help="Name the columns.")
@human_option
@json_option
@paths_argument(required=False)
def count(texts: tuple[str, ...], header: bool, human: bool, as_json: bool) -> None:
    """Count the folders, files and bytes in a tree."""
    rows = [(top.path, _summarize(client, top)) for client, top in each_match(texts or ["/"])]
    if as_json:
        _say_json(rows)
        return
    line = "{:>12} {:>12} {:>18} {}".format
    if header:
        terminal.say(line("DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE", "PATHNAME"))
    for path, each in rows:
        terminal.say(line(each.directories, each.files, display.size(each.size_bytes, human), path))


@click.command()
@human_option
@json_option
@path_argument("path", required=False)
def df(path: str | None, human: bool, as_json: bool) -> None:
    """Show the cluster's used and free space."""
    client = locate(path)[0] if path else connect()
    nodes = [node for node in client.status().datanodes if node.state != "dead"]
    used = sum(node.used_bytes for node in nodes)
    available = sum(node.free_bytes for node in nodes)
    name, size = f"dfs://{client.namenode.url.partition('://')[2]}", used + available
    if as_json:
        terminal.say_json({"filesystem": name, "size": size, "used": used, "available": available})
        return
    sizes = [display.size(each, human) for each in (size, used, available)]
    terminal.say_table(
        [
            ("Filesystem", "Size", "Used", "Available", "Use%"),
            (name, *sizes, f"{used / (size or 1):.0%}"),
        ],
        right=range(1, 5),
    )


def _summarize(client: Client, entry: wire.FileStatus) -> wire.Summary:
    if entry.is_directory:
        return client.summarize(entry.path)
    return wire.Summary(0, 1, entry.size_bytes, entry.size_bytes * entry.replication)


def _say_json(rows: list[tuple[str, wire.Summary]]) -> None:
    terminal.say_json(
        [
            {
                "path": path,
                "directories": each.directories,
                "files": each.files,
                "size": each.size_bytes,
                "stored": each.stored_bytes,
            }
            for path, each in rows
        ]
    )
