"""Reading and changing the metadata. SQLite's write-ahead log is the edit log.

One thread makes every change, so changes are serial. Those that wait together share a commit,
and no caller hears of success before that commit is on disk.
"""

import queue
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from dfs.disk import Disk
from dfs.errors import DfsError, StorageError, UnavailableError
from namenode.metadata import storage
from namenode.metadata.transaction import Transaction

T = TypeVar("T")
RESERVE_BYTES = 4 << 20


@dataclass
class _Write:
    change: Callable[[Transaction], Any]
    request_id: str | None
    frees_space: bool
    future: Future[Any]


class Database:
    def __init__(self, folder: Path, on_commit: Callable[[Transaction], None]) -> None:
        self._path = folder / storage.FILE_NAME
        self._writer = storage.open_for_writing(folder)
        self._on_commit = on_commit
        self.committing = threading.Lock()  # held until `on_commit` has heard of the commit
        self._waiting: queue.SimpleQueue[_Write] = queue.SimpleQueue()
        self._readers: list[sqlite3.Connection] = []
        self._reserve = folder / "reserve"  # given up when the disk fills, so that deletes can run
        self.is_full = True
        self._restore_reserve()
        self.commits: int = self._writer.execute("SELECT commits FROM cluster").fetchone()[0]

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A snapshot of what has been committed. It never waits for the writer."""
        try:
            db = self._readers.pop()
        except IndexError:
            db = storage.connect(self._path, read_only=True)
        db.execute("BEGIN")
        try:
            yield db
        finally:
            db.rollback()
            self._readers.append(db)

    def write(
        self,
        change: Callable[[Transaction], T],
        request_id: str | None = None,
        *,
        frees_space: bool = False,
    ) -> T:
        """Make a change durable, or none of it if it raises.

        A repeated `request_id` gets the first result again, as plain JSON values. It gets a
        refusal again too, or else a delayed try could succeed after its sender was told no.
        """
        future: Future[T] = Future()
        self._waiting.put(_Write(change, request_id, frees_space, future))
        return future.result()

    def run_writer(self) -> None:
        """A failed sync ends this thread and so the NameNode: the log can no longer be trusted."""
        while True:
            group = [self._waiting.get()]
            while not self._waiting.empty() and len(group) < 256:
                group.append(self._waiting.get())
            self._commit(group)

    def _commit(self, group: list[_Write]) -> None:
        self._restore_reserve()
        try:
            self._writer.execute("BEGIN IMMEDIATE")
            outcomes = [self._attempt(write) for write in group]
            if any(transaction for transaction, _ in outcomes):
                self._writer.execute("UPDATE cluster SET commits = commits + 1")
            (commits,) = self._writer.execute("SELECT commits FROM cluster").fetchone()
            with self.committing:
                self._writer.execute("COMMIT")
                self.commits = commits
                for transaction, _ in outcomes:
                    if transaction:
                        self._on_commit(transaction)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            return self._handle_full_disk(group)
        for write, (transaction, result) in zip(group, outcomes, strict=True):
            if transaction:
                write.future.set_result(result)
            else:
                write.future.set_exception(result)
        return None

    def _attempt(self, write: _Write) -> tuple[Transaction | None, Any]:
        db, transaction = self._writer, Transaction(self._writer)
        query = "SELECT reply, error FROM results WHERE request = ?"
        if row := db.execute(query, [write.request_id]).fetchone():
            reply, kind = msgspec.json.decode(row[0]), row[1]
            if kind:
                return None, DfsError.by_name.get(kind, DfsError)(reply)
            return transaction, reply
        if self.is_full and not write.frees_space:
            return None, self._full_error()
        db.execute("SAVEPOINT change")
        try:
            result = write.change(transaction)
            self._remember(write, result)
        except Exception as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CORRUPT):
                raise
            db.execute("ROLLBACK TO change")
            db.execute("RELEASE change")
            if isinstance(error, DfsError) and not isinstance(error, UnavailableError):
                self._remember(write, str(error), type(error).__name__)
            return None, error
        db.execute("RELEASE change")
        return transaction, result

    def _remember(self, write: _Write, reply: object, error: str | None = None) -> None:
        if write.request_id:
            row = (write.request_id, msgspec.json.encode(reply), error)
            self._writer.execute(
                "INSERT INTO results (request, reply, error) VALUES (?, ?, ?)", row
            )

    def _handle_full_disk(self, group: list[_Write]) -> None:
        self._writer.rollback()
        had_reserve, self.is_full = not self.is_full, True
        self._reserve.unlink(missing_ok=True)
        with suppress(sqlite3.OperationalError):  # lets the log start again from its beginning
            self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)")
        for write in group:
            if had_reserve and write.frees_space:
                self._waiting.put(write)
            else:
                write.future.set_exception(self._full_error())

    def _restore_reserve(self) -> None:
        if self.is_full and shutil.disk_usage(self._path.parent).free > 2 * RESERVE_BYTES:
            with suppress(OSError):
                if not self._reserve.exists():
                    Disk().write(self._reserve, [bytes(RESERVE_BYTES)])
                self.is_full = False

    def _full_error(self) -> StorageError:
        return StorageError(
            f"The NameNode's disk is full ({self._path.parent}), so nothing was changed. "
            "Free some space there; reads and deletes still work."
        )
