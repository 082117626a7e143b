"""Reading the namespace."""

import itertools
import sqlite3
from collections.abc import Iterator
from functools import cache, partial
from operator import itemgetter
from typing import Any

from dfs import paths, wire
from dfs.errors import IsDirectoryError, NotFoundError

_SELECT = """SELECT name, id, is_directory, size_bytes, replication, block_size_bytes, modified_ms,
    accessed_ms, owner, group_name, permission FROM inodes"""
_CHILD = f"{_SELECT} WHERE parent = ? AND name = ?"
_CHILDREN = f"{_SELECT} WHERE parent = ? AND name > ? ORDER BY name LIMIT {wire.PAGE_ENTRIES}"
ROOT = 1


def child(db: sqlite3.Connection, folder: wire.FileStatus, name: str) -> wire.FileStatus | None:
    row = db.execute(_CHILD, (folder.id, name)).fetchone()
    return _status(folder.path, row) if row else None


def root(db: sqlite3.Connection) -> wire.FileStatus:
    return _status("/", db.execute(f"{_SELECT} WHERE id = {ROOT}").fetchone())


def find(db: sqlite3.Connection, path: str) -> wire.FileStatus | None:
    found: wire.FileStatus | None = root(db)
    for name in paths.split(path):
        found = found and child(db, found, name)
    return found


def find_many(db: sqlite3.Connection, many: list[str]) -> Iterator[wire.FileStatus | None]:
    """Paths in bulk tend to share folders, so one query serves the neighbours in each."""
    folder_at = cache(partial(find, db))
    parts = (paths.normalize(path).rpartition("/") for path in many)
    for parent, neighbours in itertools.groupby(parts, itemgetter(0)):
        names, folder = [name for _, _, name in neighbours], folder_at(parent)
        found = {"": folder}  # the root has no name
        if folder:
            query = f"{_SELECT} WHERE parent = ? AND name IN ({','.join('?' * len(names))})"
            rows = db.execute(query, [folder.id, *names]).fetchall()
            found.update((row[0], _status(folder.path, row)) for row in rows)
        yield from map(found.get, names)


def get(db: sqlite3.Connection, path: str) -> wire.FileStatus:
    return require(path, find(db, path))


def require(path: str, found: wire.FileStatus | None) -> wire.FileStatus:
    if found is None:
        raise NotFoundError(f"{path}: No such file or directory")
    return found


def children(
    db: sqlite3.Connection, folder: wire.FileStatus, after: str = ""
) -> Iterator[wire.FileStatus]:
    while rows := db.execute(_CHILDREN, (folder.id, after)).fetchall():
        yield from (_status(folder.path, row) for row in rows)
        if len(rows) < wire.PAGE_ENTRIES:
            return
        after = rows[-1][0]


def has_children(db: sqlite3.Connection, folder: wire.FileStatus) -> bool:
    return bool(db.execute("SELECT 1 FROM inodes WHERE parent = ?", [folder.id]).fetchone())


def count_children(db: sqlite3.Connection, folder: wire.FileStatus, after: str = "") -> int:
    query = "SELECT count(*) FROM inodes WHERE parent = ? AND name > ?"
    return int(db.execute(query, (folder.id, after)).fetchone()[0])


def walk(
    db: sqlite3.Connection, folder: wire.FileStatus, after: list[str] | None = None
) -> Iterator[wire.FileStatus]:
    """A tree with parents before children, resuming past the entry at the names `after`."""
    if after and (resumed := child(db, folder, after[0])):
        yield from walk(db, resumed, after[1:])
    for entry in children(db, folder, after[0] if after else ""):
        yield entry
        if entry.is_directory:
            yield from walk(db, entry)


def list_page(db: sqlite3.Connection, call: wire.List) -> wire.Listing:
    top = get(db, call.path)
    if not top.is_directory:
        return wire.Listing([top], more=False)
    after = paths.split(call.after)[len(paths.split(call.path)) :]
    entries = walk(db, top, after) if call.recursive else children(db, top, "".join(after[:1]))
    page = list(itertools.islice(entries, wire.PAGE_ENTRIES))
    return wire.Listing(page, more=len(page) == wire.PAGE_ENTRIES)


def summarize(db: sqlite3.Connection, path: str) -> wire.Summary:
    row = db.execute(
        """WITH RECURSIVE folders(id) AS (
            VALUES (:top) UNION ALL
            SELECT inodes.id FROM folders JOIN inodes ON parent = folders.id AND is_directory)
        SELECT sum(is_directory), sum(NOT is_directory), sum(size_bytes),
            sum(size_bytes * replication)
        FROM inodes WHERE id = :top OR parent IN folders""",
        {"top": get(db, path).id},
    ).fetchone()
    return wire.Summary(*row)


def blocks_of(db: sqlite3.Connection, file: wire.FileStatus) -> list[wire.Block]:
    if file.is_directory:
        raise IsDirectoryError(f"{file.path}: Is a directory")
    query = "SELECT id, size_bytes, checksum FROM blocks WHERE inode = ? ORDER BY offset_bytes"
    return [wire.Block(*row) for row in db.execute(query, [file.id])]


def _status(folder: str, row: tuple[Any, ...]) -> wire.FileStatus:
    return wire.FileStatus(paths.child(folder, row[0]), row[1], bool(row[2]), *row[3:])
