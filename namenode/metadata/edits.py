"""Changing the namespace. Each function is one atomic step inside a transaction."""

import functools
import getpass
import os
import sqlite3

from dfs import paths, wire
from dfs.errors import ExistsError, InvalidError, IsDirectoryError, NotDirectoryError
from namenode.metadata import tree
from namenode.metadata.transaction import Transaction

TRASHED = -1
DOOMED = -2


@functools.cache
def default_owner() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def create_root(db: sqlite3.Connection) -> None:
    _insert(Transaction(db), 0, "", None, 0o755)


def create_file(
    transaction: Transaction, folder: wire.FileStatus, name: str, file: wire.NewFile
) -> int:
    return _insert(transaction, folder.id, name, file.owner, file.permission, file)


def make_directories(transaction: Transaction, call: wire.MakeDirectories) -> None:
    for path in call.paths:
        names, existing = paths.split(path), tree.find(transaction.db, path)
        if existing and not (existing.is_directory and call.exist_ok):
            raise ExistsError(f"{path}: File exists")
        if not existing:
            parent = folder_for(transaction, names, create=call.parents, owner=call.owner)
            _insert(transaction, parent.id, names[-1], call.owner, call.permission)


def folder_for(
    transaction: Transaction, names: list[str], *, create: bool, owner: str | None = None
) -> wire.FileStatus:
    """The folder that holds, or is to hold, the entry at `names`."""
    folder = tree.root(transaction.db)
    for name in names[:-1]:
        found = tree.child(transaction.db, folder, name)
        if not found and create:
            _insert(transaction, folder.id, name, owner, 0o755)
            found = tree.child(transaction.db, folder, name)
        folder = tree.require(paths.child(folder.path, name), found)
        if not folder.is_directory:
            raise NotDirectoryError(f"{folder.path}: Not a directory")
    return folder


def rename(transaction: Transaction, call: wire.Rename) -> None:
    source = tree.get(transaction.db, call.source)
    old_names, new_names = paths.split(call.source), paths.split(call.target)
    if old_names == new_names:
        return
    if source.is_directory and new_names[: len(old_names)] == old_names:
        raise InvalidError(f"{call.source}: {call.target} is a subdirectory of itself")
    if existing := tree.find(transaction.db, call.target):
        if not call.overwrite or source.is_directory:
            raise ExistsError(f"{call.target}: File exists")
        if existing.is_directory:
            raise IsDirectoryError(f"{call.target}: Is a directory")
        detach(transaction, existing.id, DOOMED)
    attach(transaction, source.id, new_names, parents=call.parents)


def rename_all(transaction: Transaction, call: wire.RenameAll) -> None:
    for each in call.renames:
        rename(transaction, each)


def attach(transaction: Transaction, inode: int, names: list[str], *, parents: bool) -> None:
    """Put an inode at a path that is free."""
    folder = folder_for(transaction, names, create=parents)
    _check_limits_below(transaction.db, inode, names)
    _move(transaction, inode, folder.id, names[-1])
    _touch(transaction, folder.id)


def detach(transaction: Transaction, inode: int, parent: int) -> None:
    """Take a tree out of the namespace, to `TRASHED` or `DOOMED`."""
    _move(transaction, inode, parent, str(inode))


def set_attributes(transaction: Transaction, call: wire.SetAttributes) -> None:
    db = transaction.db
    for path in call.paths:
        entry = tree.get(db, path)
        replication = None if entry.is_directory else call.replication
        db.execute(
            """UPDATE inodes SET replication = coalesce(?, replication), owner = coalesce(?, owner),
                group_name = coalesce(?, group_name), permission = coalesce(?, permission),
                modified_ms = coalesce(?, modified_ms), accessed_ms = coalesce(?, accessed_ms)
            WHERE id = ?""",
            (
                *(replication, call.owner, call.group, call.permission),
                *(call.modified_ms, call.accessed_ms, entry.id),
            ),
        )
        if replication:
            db.execute("UPDATE blocks SET replication = ? WHERE inode = ?", (replication, entry.id))
            for block in tree.blocks_of(db, entry):
                transaction.published.append((wire.StoredBlock(block, []), replication))


def _insert(
    transaction: Transaction,
    parent: int,
    name: str,
    owner: str | None,
    permission: int,
    file: wire.NewFile | None = None,
) -> int:
    layout = (False, file.replication, file.block_size_bytes) if file else (True, 0, 0)
    now_ms = transaction.now_ms
    inode = transaction.db.execute(
        """INSERT INTO inodes (parent, name, is_directory, replication, block_size_bytes,
            modified_ms, accessed_ms, owner, group_name, permission)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?,
            coalesce((SELECT group_name FROM inodes WHERE id = ?), 'supergroup'), ?)""",
        (parent, name, *layout, now_ms, now_ms, owner or default_owner(), parent, permission),
    ).lastrowid
    assert inode
    _touch(transaction, parent)
    return inode


def _move(transaction: Transaction, inode: int, parent: int, name: str) -> None:
    db = transaction.db
    _touch(transaction, db.execute("SELECT parent FROM inodes WHERE id = ?", [inode]).fetchone()[0])
    db.execute("UPDATE inodes SET parent = ?, name = ? WHERE id = ?", (parent, name, inode))


def _touch(transaction: Transaction, folder: int) -> None:
    query = "UPDATE inodes SET modified_ms = ? WHERE id = ?"
    transaction.db.execute(query, (transaction.now_ms, folder))


def _check_limits_below(db: sqlite3.Connection, inode: int, names: list[str]) -> None:
    """A move must not give anything a path too long to be named."""

    def fits(condition: str, spare_levels: int, spare_bytes: int) -> bool:
        levels, size_bytes = db.execute(
            f"""WITH RECURSIVE below(id, levels, size) AS (
                VALUES (?, ?, ?) UNION ALL
                SELECT inodes.id, levels + 1, size + 1 + length(CAST(name AS BLOB))
                FROM below JOIN inodes ON parent = below.id {condition})
            SELECT max(levels), max(size) FROM below""",
            (inode, len(names) + spare_levels, len(paths.join(names).encode()) + spare_bytes),
        ).fetchone()
        return bool(levels <= paths.MAX_DEPTH and size_bytes <= paths.MAX_PATH_BYTES)

    # Folders are few, and nearly always leave room for any file's name.
    if not fits("AND is_directory", 1, 1 + paths.MAX_NAME_BYTES) and not fits("", 0, 0):
        raise InvalidError(
            f"{paths.join(names)}: paths below it would pass the limit of "
            f"{paths.MAX_PATH_BYTES:,} bytes or {paths.MAX_DEPTH} levels."
        )
