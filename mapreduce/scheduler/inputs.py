"""Which files a job reads. The rules are the same for every runner and every kind of storage."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

from dfs.errors import ExistsError, InvalidError, NotFoundError
from dfs.transfer.globs import alternatives
from mapreduce.protocol import Input, InputFile

_GLOB = re.compile(r"[*?\[]")
HIDDEN_PREFIXES = ("_", ".")
SUCCESS_MARKER = "_SUCCESS"


class Entry(NamedTuple):
    name: str
    is_directory: bool
    size_bytes: int


class Tree(Protocol):
    """Storage, addressed by URLs that are taken literally."""

    def stat(self, url: str) -> Entry | None: ...

    def children(self, url: str) -> Iterable[Entry]: ...


def list_inputs(inputs: list[Input], tree: Tree) -> list[InputFile]:
    """Files in the order they were named, and by name within a folder or a glob.

    `blocks` is left empty, for the NameNode to fill.
    """
    return [
        InputFile(file_url, entry.size_bytes, index)
        for index, source in enumerate(inputs)
        for url in source.urls
        for match in _matches(url, tree)
        for file_url, entry in _files(*match, tree, source.recursive)
    ]


def output_exists(url: str) -> ExistsError:
    return ExistsError(
        f"{url}: the output already exists. Choose another path, or pass --overwrite."
    )


def output_is_file(url: str) -> ExistsError:
    """Even with `overwrite`: when the output is forgotten, the last input takes its place."""
    return ExistsError(f"{url}: this is a file, and a job's output is a folder. Name a new one.")


def check_output_spares_inputs(output: str, files: Iterable[InputFile]) -> None:
    """Refuse an output that holds an input, which publishing would destroy."""
    folder = output.rstrip("/") + "/"
    for file in files:
        if (file.url + "/").startswith(folder):
            raise InvalidError(
                f"{output}: writing the output here would destroy the input {file.url}. "
                "Choose another output folder."
            )


def _matches(url: str, tree: Tree) -> list[tuple[str, Entry]]:
    if entry := tree.stat(url):
        return [(url, entry)]
    patterns = sorted(set(alternatives(url)))
    if patterns == [url] and not _GLOB.search(url):
        raise NotFoundError(f"{url}: this input does not exist. Check the path.")
    matches = dict(match for pattern in patterns for match in _expand(pattern, tree))
    if not matches:
        raise NotFoundError(f"{url}: no input matches this pattern. Check the path.")
    return list(matches.items())


def _expand(url: str, tree: Tree) -> Iterable[tuple[str, Entry]]:
    magic = _GLOB.search(url)
    cut = url.rfind("/", 0, magic.start()) + 1 if magic else len(url)
    root, patterns = url[:cut], [part for part in url[cut:].split("/") if part]
    entry = tree.stat(root)
    return _glob(root, entry, patterns, tree) if entry else []


def _glob(url: str, entry: Entry, patterns: list[str], tree: Tree) -> Iterator[tuple[str, Entry]]:
    if not patterns:
        yield url, entry
        return
    if not entry.is_directory:
        return
    pattern, rest = patterns[0], patterns[1:]
    if pattern == "**":
        if rest:
            yield from _glob(url, entry, rest, tree)
        for child_url, child in _children(url, tree):
            if child.is_directory:
                yield from _glob(child_url, child, patterns, tree)
            elif not rest:
                yield child_url, child
    elif literal := tree.stat(_join(url, pattern)):
        yield from _glob(_join(url, pattern), literal, rest, tree)
    elif _GLOB.search(pattern):
        for child_url, child in _children(url, tree, hidden=pattern.startswith(HIDDEN_PREFIXES)):
            if fnmatchcase(child.name, pattern.replace("[^", "[!")):
                yield from _glob(child_url, child, rest, tree)


def _files(url: str, entry: Entry, tree: Tree, recursive: bool) -> Iterator[tuple[str, Entry]]:
    if not entry.is_directory:
        yield url, entry
        return
    for child_url, child in _children(url, tree):
        if child.is_directory and not recursive:
            # Skipping it would silently leave records out.
            raise InvalidError(
                f"{url}: this input holds the folder {child.name}. "
                f"To read every file below it, give '{_join(url, '**')}' as the input."
            )
        yield from _files(child_url, child, tree, recursive)


def _children(url: str, tree: Tree, hidden: bool = False) -> Iterator[tuple[str, Entry]]:
    for child in sorted(tree.children(url)):
        if hidden or not child.name.startswith(HIDDEN_PREFIXES):
            yield _join(url, child.name), child


def _join(url: str, name: str) -> str:
    return url + name if url.endswith("/") else f"{url}/{name}"
