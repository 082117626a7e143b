"""What keeps a block alive: a file, an upload or a pin.

A block is tombstoned in the transaction that drops its last reference. Only a tombstone lets the
NameNode delete every replica.
"""

import sqlite3
from collections.abc import Iterable, Iterator

from dfs import wire
from namenode.metadata.transaction import Transaction


def pin(transaction: Transaction, holder: str, blocks: Iterable[wire.Block]) -> None:
    """Keep blocks readable whatever happens to their files, as a running job needs."""
    rows = ((block.id, holder) for block in blocks)
    transaction.db.executemany("INSERT OR IGNORE INTO pins VALUES (?, ?)", rows)


def unpin(transaction: Transaction, holder: str) -> None:
    select = "SELECT block FROM pins WHERE holder = ?"
    _release(transaction, select, "DELETE FROM pins WHERE holder = ?", holder)


def drop_file(transaction: Transaction, inode: int) -> None:
    select = "SELECT id FROM blocks WHERE inode = ?"
    _release(transaction, select, "UPDATE blocks SET inode = NULL WHERE inode = ?", inode)


def drop_upload(transaction: Transaction, upload: str) -> None:
    """End an upload. Whatever it has not published is reclaimed."""
    transaction.db.execute("DELETE FROM staged_pages WHERE upload = ?", [upload])
    select = "SELECT id FROM blocks WHERE upload = ?"
    _release(transaction, select, "UPDATE blocks SET upload = NULL WHERE upload = ?", upload)
    transaction.ended_uploads.append(upload)


def live_blocks(db: sqlite3.Connection) -> Iterator[tuple[wire.Block, int]]:
    """Every published block, with its replication."""
    query = "SELECT id, size_bytes, checksum, replication FROM blocks WHERE upload IS NULL"
    for block_id, size_bytes, checksum, replication in db.execute(query):
        yield wire.Block(block_id, size_bytes, checksum), replication


def open_uploads(db: sqlite3.Connection) -> list[str]:
    query = (
        "SELECT upload FROM blocks WHERE upload IS NOT NULL UNION SELECT upload FROM staged_pages"
    )
    return [upload for (upload,) in db.execute(query)]


def _release(transaction: Transaction, select: str, drop: str, reference: str | int) -> None:
    db = transaction.db
    held = db.execute(select, [reference]).fetchall()
    db.execute(drop, [reference])
    for (block_id,) in held:
        unreferenced = db.execute(
            """DELETE FROM blocks WHERE id = :id AND inode IS NULL AND upload IS NULL
                AND NOT EXISTS (SELECT 1 FROM pins WHERE block = :id)""",
            {"id": block_id},
        ).rowcount
        if unreferenced:
            db.execute("INSERT INTO tombstones (block) VALUES (?)", [block_id])
            transaction.tombstoned.append(block_id)
