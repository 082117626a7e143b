"""fsspec's rules for what a bulk call selects and where it goes, without a request for each file.

One rule differs: a path that exists as typed is not read as a glob.
"""

import os
import posixpath
from glob import has_magic
from typing import Any, TypeVar

from fsspec import AbstractFileSystem
from fsspec.utils import other_paths

from dfs.errors import ExistsError, NotFoundError
from dfs.transfer.store import Entry, Store

T = TypeVar("T")


def is_many(path: Any) -> bool:
    return not isinstance(path, str | os.PathLike)


def require(many: list[str], found: list[T | None]) -> list[T]:
    if None in found:
        raise NotFoundError(f"{many[found.index(None)]}: No such file or directory")
    return [each for each in found if each]


def select(
    fs: AbstractFileSystem,
    store: Store,
    path: Any,
    recursive: bool = False,
    maxdepth: int | None = None,
    *,
    keep_missing: bool = False,
) -> list[Entry]:
    """What a path, a glob or a list of them names, sorted. `fs` and `store` hold the same files."""
    if maxdepth is not None and maxdepth < 1:
        raise ValueError("maxdepth must be at least 1")
    patterns = [fs._strip_protocol(each) for each in (path if is_many(path) else [path])]
    found: set[Entry] = set()
    for pattern, typed in zip(patterns, store.look_up(patterns), strict=True):
        matches, depth = [typed] if typed else [], maxdepth
        if not typed and has_magic(pattern):
            matches = list(filter(None, store.look_up(fs.glob(pattern, maxdepth=maxdepth))))
            depth = maxdepth and maxdepth - 1  # the glob was the first level
        if not matches and keep_missing:
            matches = [Entry(pattern, False, 0)]
        elif not matches and not (is_many(path) and has_magic(pattern)):
            raise NotFoundError(f"{pattern}: No such file or directory")
        for top in matches:
            if top not in found and recursive and top.is_directory and depth != 0:
                found.update(_below(store, top.path, depth))
            found.add(top)
    return sorted(found)


def plan_copies(
    source: tuple[AbstractFileSystem, Store, Any],
    target: tuple[AbstractFileSystem, Store, Any],
    recursive: bool,
    maxdepth: int | None,
) -> list[tuple[Entry, str]]:
    """Each end is a filesystem, its store, and the path or list that the caller gave."""
    (fs, store, path), (target_fs, target_store, target_path) = source, target
    if is_many(path) and is_many(target_path):
        many = [fs._strip_protocol(each) for each in path]
        names = map(target_fs._strip_protocol, target_path)
        return list(zip(require(many, store.look_up(many)), names, strict=True))
    found = select(fs, store, path, recursive, maxdepth)
    if not is_many(path) and (not recursive or maxdepth is not None):
        found = [entry for entry in found if not entry.is_directory]
    if not found:
        return []
    if is_many(target_path):
        return list(zip(found, map(target_fs._strip_protocol, target_path), strict=True))
    top = target_fs._strip_protocol(target_path)
    if is_many(path):
        inside = False
    elif fs.exists(path):
        inside = _is_folder(target_fs, target_path) and not os.fspath(path).endswith("/")
    else:
        inside = len(found) == 1
    names = other_paths([entry.path for entry in found], top, exists=inside, flatten=is_many(path))
    plan = list(zip(found, names, strict=True))
    files = [name for entry, name in plan if not entry.is_directory]
    if len(set(files)) < len(files):
        raise ExistsError(f"{top}: two of the sources would get the same name.")
    target_store.check_inside(top, names)
    return plan


def plan_moves(
    fs: AbstractFileSystem, store: Store, source: Any, target: Any
) -> list[tuple[str, str]]:
    if is_many(target):
        sources = source if is_many(source) else fs.expand_path(source)
        pairs = zip(sources, target, strict=True)
        return [(fs._strip_protocol(old), fs._strip_protocol(new)) for old, new in pairs]
    found, top = select(fs, store, source), fs._strip_protocol(target)
    if not is_many(source) and found[0].path == fs._strip_protocol(source):
        as_contents = found[0].is_directory and os.fspath(source).endswith("/")
        if as_contents and fs.isdir(top):
            found = list(store.children(found[0].path))
        elif as_contents or not _is_folder(fs, target):
            return [(found[0].path, top)]
    return [(each.path, posixpath.join(top, posixpath.basename(each.path))) for each in found]


def _is_folder(fs: AbstractFileSystem, path: Any) -> bool:
    return bool(os.fspath(path).endswith("/") or fs.isdir(path))


def _below(store: Store, folder: str, depth: int | None) -> list[Entry]:
    if depth is None:
        return list(store.walk(folder))
    children = list(store.children(folder))
    folders = [entry.path for entry in children if entry.is_directory and depth > 1]
    return children + [entry for each in folders for entry in _below(store, each, depth - 1)]
