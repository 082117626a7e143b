"""`ls`, `find`, `stat` and `test`."""

import fnmatch
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

import click

from dfs import terminal, wire
from dfs.cli.failures import carrying_on
from dfs.cli.files import display
from dfs.cli.files.arguments import (
    each_argument,
    each_match,
    human_option,
    json_option,
    matches,
    path_argument,
    paths_argument,
)


@click.command()
@click.option("-R", "--recursive", is_flag=True, help="List everything below each folder.")
@click.option("-d", "as_itself", is_flag=True, help="List a folder itself, not its contents.")
@click.option("-C", "only_paths", is_flag=True, help="Print only the paths.")
@click.option("-t", "order", flag_value="modified_ms", help="Newest first.")
@click.option("-S", "order", flag_value="size_bytes", help="Largest first.")
@click.option("-r", "reverse", is_flag=True, help="Reverse the order.")
@click.option("-l", is_flag=True, hidden=True, expose_value=False)  # typed out of habit
@human_option
@json_option
@paths_argument(required=False)
def ls(
    texts: tuple[str, ...],
    recursive: bool,
    as_itself: bool,
    only_paths: bool,
    order: str | None,
    reverse: bool,
    human: bool,
    as_json: bool,
) -> None:
    """List files and folders."""
    listed: list[object] = []

    def show(entries: Iterable[wire.FileStatus]) -> None:
        if order:
            entries = sorted(entries, key=lambda entry: -getattr(entry, order))
        if reverse:
            entries = reversed(list(entries))
        if as_json:
            listed.extend(map(display.as_json, entries))
        else:
            terminal.say_all((e.path for e in entries) if only_paths else _lines(entries, human))

    for client, found in each_argument(texts or ["/"]):
        for opens, group in itertools.groupby(found, lambda s: s.is_directory and not as_itself):
            if not opens:
                show(group)
                continue
            for folder in group:
                with carrying_on():
                    entries: Iterable[wire.FileStatus]
                    entries = client.listdir(folder.path, recursive=recursive)
                    if not (recursive or as_json or only_paths) and (entries := list(entries)):
                        terminal.say(f"Found {len(entries)} items")
                    show(entries)
    if as_json:
        terminal.say_json(listed)


def _lines(entries: Iterable[wire.FileStatus], human: bool) -> Iterator[str]:
    """Columns widen page by page, so that a large tree is never held whole."""
    entries, owner_width, group_width, size_width = iter(entries), 0, 0, 10
    while page := list(itertools.islice(entries, wire.PAGE_ENTRIES)):
        sizes = [display.size(entry.size_bytes, human) for entry in page]
        owner_width = max(owner_width, *(len(entry.owner) for entry in page))
        group_width = max(group_width, *(len(entry.group) for entry in page))
        size_width = max(size_width, *map(len, sizes))
        for entry, size in zip(page, sizes, strict=True):
            yield (
                f"{display.mode(entry)} {entry.replication or '-':>3} {entry.owner:{owner_width}} "
                f"{entry.group:{group_width}} {size:>{size_width}} "
                f"{display.local_time(entry.modified_ms)} {entry.path}"
            )


@click.command()
@click.option("-name", "--name", metavar="GLOB", help="Keep those whose name matches.")
@click.option("-iname", "--iname", metavar="GLOB", help="The same, in either case.")
@click.option("-type", "--type", "kind", type=click.Choice("fd"), help="Keep files, or folders.")
@click.option("-print0", "--print0", is_flag=True, help="End each path with a NUL.")
@click.option("-print", is_flag=True, hidden=True, expose_value=False)
@json_option
@paths_argument(required=False)
def find(
    texts: tuple[str, ...],
    name: str | None,
    iname: str | None,
    kind: str | None,
    print0: bool,
    as_json: bool,
) -> None:
    """Print every path in a tree, or those that match."""

    def is_wanted(entry: wire.FileStatus) -> bool:
        last = posixpath.basename(entry.path)
        return (
            kind in (None, "fd"[entry.is_directory])
            and (name is None or fnmatch.fnmatchcase(last, name))
            and (iname is None or fnmatch.fnmatchcase(last.lower(), iname.lower()))
        )

    def everything() -> Iterator[wire.FileStatus]:
        for client, top in each_match(texts or ["/"]):
            yield top
            if top.is_directory:
                yield from client.listdir(top.path, recursive=True)

    found = filter(is_wanted, everything())
    if as_json:
        terminal.say_json(list(map(display.as_json, found)))
    elif print0:
        for entry in found:
            print(entry.path, end="\0")
    else:
        terminal.say_all(entry.path for entry in found)


@click.command()
@json_option
@path_argument("texts", nargs=-1, required=True, metavar="[FORMAT] PATH...")
def stat(texts: tuple[str, ...], as_json: bool) -> None:
    """Print facts about a path: when it was modified, unless FORMAT asks for others.

    \b
    %n name   %F type          %b size         %o block size   %r replication
    %u owner  %g group         %a, %A permission in octal, in letters
    %y, %Y modified in UTC, in milliseconds    %x, %X accessed
    """
    form = "%y"
    if len(texts) > 1 and "%" in texts[0] and not texts[0].startswith(("/", "dfs://")):
        form, texts = texts[0], texts[1:]
    found = (status for _, status in each_match(texts))
    if as_json:
        return terminal.say_json(list(map(display.as_json, found)))
    for status in found:
        print(_fill(form, status))
    return None


def _fill(form: str, status: wire.FileStatus) -> str:
    facts = {
        "a": f"{status.permission:o}",
        "A": display.mode(status)[1:],
        "b": status.size_bytes,
        "F": "directory" if status.is_directory else "regular file",
        "g": status.group,
        "n": posixpath.basename(status.path),
        "o": status.block_size_bytes,
        "r": status.replication,
        "u": status.owner,
        "x": display.utc_time(status.accessed_ms),
        "X": status.accessed_ms,
        "y": display.utc_time(status.modified_ms),
        "Y": status.modified_ms,
    }
    return re.sub("%(.)", lambda code: terminal.escape(str(facts.get(code[1], code[1]))), form)


@click.command()
@click.option("-e", "question", flag_value="e", help="It exists.")
@click.option("-d", "question", flag_value="d", help="It is a folder.")
@click.option("-f", "question", flag_value="f", help="It is a file.")
@click.option("-s", "question", flag_value="s", help="It has more than 0 bytes.")
@click.option("-z", "question", flag_value="z", help="It has 0 bytes.")
@path_argument("path")
def test(path: str, question: str | None) -> int:
    """Exit with 0 if the answer is yes, and 1 if it is no."""
    if not question:
        raise click.UsageError("Give one of -e, -d, -f, -s and -z.")

    def holds(status: wire.FileStatus) -> bool:
        folder, empty = status.is_directory, status.size_bytes == 0
        return {"e": True, "d": folder, "f": not folder, "s": not empty, "z": empty}[question]

    found = matches(path)[1]
    return 0 if found and all(map(holds, found)) else 1
