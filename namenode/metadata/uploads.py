"""Uploads: blocks are recorded before they are written, and become files in one step."""

import msgspec

from dfs import paths, wire
from dfs.errors import ExistsError, InvalidError, IsDirectoryError, LeaseError, NotFoundError
from dfs.net.namenode import new_id
from namenode.metadata import edits, references, tree
from namenode.metadata.transaction import Transaction


def allocate(transaction: Transaction, upload: str, count: int) -> list[str]:
    """Ids are random, so that none recurs even after the metadata is restored from a backup."""
    block_ids = [new_id() for _ in range(count)]
    rows = [(block_id, upload) for block_id in block_ids]
    transaction.db.executemany("INSERT INTO blocks (id, upload) VALUES (?, ?)", rows)
    return block_ids


def stage(transaction: Transaction, page: wire.Stage) -> None:
    row = (page.upload, page.number, msgspec.json.encode(page.files))
    transaction.db.execute("INSERT OR REPLACE INTO staged_pages VALUES (?, ?, ?)", row)


def publish_pages(transaction: Transaction, last: wire.Stage) -> None:
    query = "SELECT files FROM staged_pages WHERE upload = ? AND number < ? ORDER BY number"
    rows = transaction.db.execute(query, (last.upload, last.number)).fetchall()
    if len(rows) != last.number:
        raise _lease_error("The upload")
    earlier = [
        file for (row,) in rows for file in msgspec.json.decode(row, type=list[wire.NewFile])
    ]
    publish(transaction, last.upload, earlier + last.files)


def publish(transaction: Transaction, upload: str, files: list[wire.NewFile]) -> None:
    """Make the files visible, with any missing parents, and end the upload."""
    folders: dict[tuple[str, ...], wire.FileStatus] = {}
    for file in files:
        names = paths.split(file.path)
        if not names:
            raise IsDirectoryError("/: Is a directory")
        parent = tuple(names[:-1])
        if parent not in folders:
            folders[parent] = edits.folder_for(transaction, names, create=True, owner=file.owner)
        _publish_file(transaction, upload, folders[parent], names[-1], file)
    references.drop_upload(transaction, upload)


def _publish_file(
    transaction: Transaction, upload: str, folder: wire.FileStatus, name: str, file: wire.NewFile
) -> None:
    db = transaction.db
    existing = tree.child(db, folder, name)
    if file.appends_to and not (existing and existing.id == file.appends_to):
        raise NotFoundError(f"{file.path}: it was moved, replaced or deleted during the append.")
    if existing and existing.is_directory:
        raise IsDirectoryError(f"{file.path}: Is a directory")
    if existing and (file.continues or file.mode == "append"):
        inode, size_bytes, replication = existing.id, existing.size_bytes, existing.replication
    elif existing and file.mode == "create":
        raise ExistsError(f"{file.path}: File exists")
    else:
        if existing:
            edits.detach(transaction, existing.id, edits.DOOMED)
        inode = edits.create_file(transaction, folder, name, file)
        size_bytes, replication = 0, file.replication

    for stored in file.blocks:
        block = stored.block
        if len({receipt.node for receipt in stored.receipts}) < min(2, replication):
            raise InvalidError(f"{file.path}: too few DataNodes have stored it. Write it again.")
        claimed = db.execute(
            """UPDATE blocks SET upload = NULL, inode = ?, offset_bytes = ?, size_bytes = ?,
                checksum = ?, replication = ? WHERE id = ? AND upload = ?""",
            (inode, size_bytes, block.size_bytes, block.checksum, replication, block.id, upload),
        ).rowcount
        if not claimed:
            raise _lease_error(f"{file.path}: the upload")
        size_bytes += block.size_bytes
        transaction.published.append((stored, replication))
    query = "UPDATE inodes SET size_bytes = ?, modified_ms = ? WHERE id = ?"
    db.execute(query, (size_bytes, transaction.now_ms, inode))


def _lease_error(subject: str) -> LeaseError:
    return LeaseError(f"{subject} was silent for so long that it was reclaimed. Write it again.")
