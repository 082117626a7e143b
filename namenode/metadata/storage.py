"""The metadata file: creating it, and refusing one that cannot be trusted."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from dfs.disk import Disk
from dfs.errors import IdentityError
from dfs.net.namenode import new_id
from namenode.metadata import edits

FORMAT_VERSION = 1
FILE_NAME = "metadata.db"
LAST_BACKUP = "last-backup"
LOG_KEPT_BYTES = 16 << 20  # the log shrinks back to this after a large transaction


def connect(path: Path, *, read_only: bool) -> sqlite3.Connection:
    # One connection writes and checkpoints: before 3.51.3, SQLite could lose commits with two.
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def open_for_writing(folder: Path) -> sqlite3.Connection:
    path = folder / FILE_NAME
    db = connect(path, read_only=False)
    try:
        is_new = check(db, path) == 0
    except IdentityError as error:
        advice = "No backup is on record."
        with suppress(FileNotFoundError):
            backup = os.fsdecode((folder / LAST_BACKUP).read_bytes())
            advice = f"To go back to the latest backup, run `dfs cluster restore {backup}`."
        raise IdentityError(f"{error} {advice}") from None
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;")
    db.execute(f"PRAGMA journal_size_limit={LOG_KEPT_BYTES}")
    if is_new:
        _create(db)
        Disk().sync(folder)
    return db


def check(db: sqlite3.Connection, path: Path) -> int:
    """The file's format version, which is 0 when it is empty."""
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    except sqlite3.DatabaseError as error:
        raise IdentityError(f"{path} is damaged ({error}).") from None
    if verdict != "ok" or (tables and not version):
        raise IdentityError(f"{path} is damaged, or is not minidoop's metadata.")
    if version > FORMAT_VERSION:
        raise IdentityError(
            f"{path} has format version {version}, and this minidoop reads up to "
            f"{FORMAT_VERSION}. Upgrade minidoop."
        )
    return int(version)


def _create(db: sqlite3.Connection) -> None:
    # Each part of the NameNode that keeps tables has a schema.sql of its own.
    schemas = sorted(Path(__file__).parents[1].glob("*/schema.sql"))
    db.executescript("BEGIN;" + "".join(schema.read_text() for schema in schemas))
    db.execute("INSERT INTO cluster VALUES (?, 0, 0)", [new_id()])
    edits.create_root(db)
    db.execute(f"PRAGMA user_version={FORMAT_VERSION}")
    db.execute("COMMIT")
