"""Globs as in Hadoop's shell: `*`, `?`, `[a-c]`, `[^a]` and `{a,b}`, and `**` for any depth."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator

from dfs.errors import InvalidError
from dfs.transfer.store import Entry, Store

MAX_ALTERNATIVES = 1000

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def expand(store: Store, pattern: str) -> list[Entry]:
    """What a pattern matches, by name. A name that exists as typed is not read as a glob."""
    if typed := store.look_up([pattern])[0]:
        return [typed]
    found = {entry for each in alternatives(pattern) for entry in _match(store, each)}
    return sorted(found, key=lambda entry: entry.path.split("/"))


def alternatives(pattern: str) -> list[str]:
    waiting, done = [pattern], []
    while waiting:
        text = waiting.pop()
        if match := _BRACES.search(text):
            before, after = text[: match.start()], text[match.end() :]
            waiting += [before + choice + after for choice in match[1].split(",")]
        else:
            done.append(text)
        if len(waiting) + len(done) > MAX_ALTERNATIVES:
            raise InvalidError(f"A glob may have at most {MAX_ALTERNATIVES:,} alternatives.")
    return done


def _match(store: Store, pattern: str) -> list[Entry]:
    wildcard = _WILDCARD.search(pattern)
    cut = pattern.rfind("/", 0, wildcard.start()) + 1 if wildcard else len(pattern)
    found = list(filter(None, store.look_up([pattern[:cut]])))
    names = [name for name in pattern[cut:].split("/") if name]
    for number, name in enumerate(names, 1):
        folders = [entry for entry in found if entry.is_directory]
        found = list(_step(store, folders, name))
        if name == "**" and number < len(names):
            found = list({*found, *folders})
    return [entry for entry in found if entry.is_directory or not pattern.endswith("/")]


def _step(store: Store, folders: list[Entry], name: str) -> Iterator[Entry]:
    """What `name` matches in each of the folders."""
    typed = store.look_up([posixpath.join(folder.path, name) for folder in folders])
    matches = re.compile(fnmatch.translate(name.replace("[^", "[!"))).match
    for folder, entry in zip(folders, typed, strict=True):
        if entry and name not in ("*", "**"):
            yield entry
        elif name == "**":
            yield from store.walk(folder.path)
        elif _WILDCARD.search(name):
            children = store.children(folder.path)
            yield from (each for each in children if matches(posixpath.basename(each.path)))
