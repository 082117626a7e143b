"""Deleting: into the trash, back out of it, and at last for good."""

import sqlite3

from dfs import paths, wire
from dfs.errors import ExistsError, InvalidError, NotEmptyError, NotFoundError
from namenode.metadata import edits, references, tree
from namenode.metadata.transaction import Transaction

REAP_INODES = 250  # for one transaction, so that other writers are not held up


def delete(transaction: Transaction, call: wire.Delete, keep_s: float) -> None:
    for path in call.paths:
        found = tree.find(transaction.db, path)
        if not found and call.missing_ok:
            continue
        entry = tree.require(path, found)
        if entry.id == tree.ROOT:
            raise InvalidError("/: the root cannot be deleted. To empty it, use `dfs rm -r '/*'`.")
        if not call.recursive and tree.has_children(transaction.db, entry):
            raise NotEmptyError(f"{path}: Directory is not empty")
        edits.detach(transaction, entry.id, edits.TRASHED if call.trash else edits.DOOMED)
        if call.trash:
            transaction.db.execute(
                "INSERT INTO trash (inode, path, deleted_ms, expires_in_s) VALUES (?, ?, ?, ?)",
                (entry.id, entry.path, transaction.now_ms, keep_s),
            )


def restore(transaction: Transaction, call: wire.Restore) -> str:
    """`path` may name what was deleted, or something inside it."""
    db, names = transaction.db, paths.split(call.path)
    ancestors = [paths.join(names[: depth + 1]) for depth in range(len(names))]
    rows = db.execute(
        f"SELECT inode, path FROM trash WHERE path IN ({','.join('?' * len(names))}) "
        "ORDER BY id DESC",
        ancestors,
    ).fetchall()
    found = (_descend(db, inode, names[len(paths.split(path)) :]) for inode, path in rows)
    inode = next(filter(None, found), None)
    if inode is None:
        raise NotFoundError(f"{call.path}: not in the trash. See `dfs trash`.")
    target = paths.normalize(call.target or call.path)
    if tree.find(db, target):
        raise ExistsError(f"{target}: File exists. Restore it under another name.")
    edits.attach(transaction, inode, paths.split(target), parents=True)
    db.execute("DELETE FROM trash WHERE inode = ?", [inode])
    return target


def list_page(db: sqlite3.Connection, after: int) -> list[wire.TrashEntry]:
    rows = db.execute(
        """SELECT trash.id, path, is_directory, deleted_ms, expires_in_s
        FROM trash JOIN inodes ON inodes.id = inode WHERE trash.id > ? ORDER BY trash.id LIMIT ?""",
        (after, wire.PAGE_ENTRIES),
    )
    return [wire.TrashEntry(row[0], row[1], bool(row[2]), *row[3:]) for row in rows]


def age(transaction: Transaction, elapsed_s: float) -> None:
    db = transaction.db
    db.execute("UPDATE trash SET expires_in_s = expires_in_s - ?", [elapsed_s])
    expired = "FROM trash WHERE expires_in_s <= 0"
    db.execute(f"UPDATE inodes SET parent = ? WHERE id IN (SELECT inode {expired})", [edits.DOOMED])
    db.execute(f"DELETE {expired}")


def has_doomed(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM inodes WHERE parent = ?", [edits.DOOMED]).fetchone())


def reap(transaction: Transaction) -> None:
    """Take a bounded step in removing doomed trees."""
    db = transaction.db
    waiting = [edits.DOOMED]
    budget = REAP_INODES
    while waiting and budget > 0:
        query = "SELECT id, is_directory FROM inodes WHERE parent = ? LIMIT ?"
        rows = db.execute(query, (waiting[-1], budget)).fetchall()
        files = [inode for inode, is_directory in rows if not is_directory]
        for inode in files:
            references.drop_file(transaction, inode)
        gone = files if rows else [waiting.pop()]
        db.executemany("DELETE FROM inodes WHERE id = ?", [[inode] for inode in gone])
        budget -= len(gone)
        waiting += [inode for inode, is_directory in rows if is_directory]


def _descend(db: sqlite3.Connection, inode: int, names: list[str]) -> int | None:
    for name in names:
        query = "SELECT id FROM inodes WHERE parent = ? AND name = ?"
        if not (row := db.execute(query, (inode, name)).fetchone()):
            return None
        inode = row[0]
    return inode
