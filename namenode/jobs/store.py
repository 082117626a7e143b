"""What is durable about jobs: a row each in the metadata, and a folder each beside it."""

import logging
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.msgpack import decode, encode

from dfs.errors import InvalidError, NotFoundError
from dfs.net.namenode import new_id
from mapreduce.history import JobHistory, JobStatus
from mapreduce.protocol import InputFile, JobSpec
from mapreduce.scheduler.events import Commit
from mapreduce.wire import Submission, dfs_path
from namenode.cluster import Cluster
from namenode.jobs import namespace
from namenode.jobs.folders import JobFolder
from namenode.metadata import references
from namenode.metadata.transaction import Transaction

JOBS_KEPT = 1000
BYTES_KEPT = 1 << 30
log = logging.getLogger(__name__)


@dataclass
class StoredJob:
    spec: JobSpec
    files: list[InputFile]
    status: JobStatus  # as submitted, and then as it ended
    epoch: int = 0
    publishing: Commit | None = None
    # Not durable: after a restart nobody renews its lease, so the old attempts' blocks go.
    upload: str = field(default_factory=new_id)

    @property
    def id(self) -> str:
        return self.status.id

    @property
    def ended(self) -> bool:
        return self.status.state != "running"


class JobStore:
    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self._folder, self._cluster = folder, cluster
        folder.mkdir(exist_ok=True)
        # A crash can leave the folder of a job that was never recorded, or has been forgotten.
        known = {job_id for (job_id,) in self._rows("SELECT id FROM jobs")}
        for path in folder.iterdir():
            if path.name not in known:
                JobFolder(path).remove()

    # Reading

    def folder(self, job_id: str) -> JobFolder:
        return JobFolder(self._folder / job_id)

    def has(self, job_id: str, key: str) -> bool:
        rows = self._rows("SELECT key FROM jobs WHERE id = ?", job_id)
        if rows and rows[0][0] != key:
            raise InvalidError(f"By chance, an earlier job has the id {job_id}. Submit it again.")
        return bool(rows)

    def unfinished(self) -> list[StoredJob]:
        query = "SELECT spec, files, status, epoch, publishing FROM jobs WHERE NOT ended"
        return [
            StoredJob(
                decode(spec, type=JobSpec),
                decode(files, type=list[InputFile]),
                decode(status, type=JobStatus),
                epoch,
                decode(publishing, type=Commit) if publishing else None,
            )
            for spec, files, status, epoch, publishing in self._rows(f"{query} ORDER BY number")
        ]

    def status(self, job_id: str) -> JobStatus:
        return decode(self._row("status", job_id)[0], type=JobStatus)

    def statuses(self) -> list[JobStatus]:
        rows = self._rows("SELECT status FROM jobs ORDER BY number DESC")
        return [decode(status, type=JobStatus) for (status,) in rows]

    def history(self, job_id: str) -> JobHistory:
        return self.folder(job_id).history(self.status(job_id))

    def submission(self, job_id: str) -> Submission:
        key, spec = self._row("key, spec", job_id)
        return Submission(key, decode(spec, type=JobSpec), self.folder(job_id).bundle())

    def _row(self, columns: str, job_id: str) -> Any:
        for row in self._rows(f"SELECT {columns} FROM jobs WHERE id = ?", job_id):
            return row
        raise NotFoundError(f"There is no job {job_id!r}. `mapreduce jobs` lists them.")

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._cluster.database.read() as db:
            return db.execute(query, values).fetchall()

    # Changing

    def add(self, job: StoredJob, submission: Submission) -> None:
        def insert(transaction: Transaction) -> None:
            staged = dfs_path(job.spec.output) is None
            transaction.db.execute(
                "INSERT INTO jobs (id, key, staged, status, spec, files) VALUES (?, ?, ?, ?, ?, ?)",
                (job.id, submission.key, staged, *map(encode, (job.status, job.spec, job.files))),
            )
            namespace.pin_input(transaction, job.id, job.files)

        try:
            self.folder(job.id).save_bundle(submission.bundle)
            self._cluster.change(insert)
        except Exception:
            self.folder(job.id).remove()
            raise

    def next_epoch(self, job: StoredJob) -> None:
        self._set(job.id, epoch=job.epoch + 1)
        job.epoch += 1

    def publish(self, job: StoredJob, commit: Commit) -> None:
        """In the namespace, one transaction publishes the output and records the job's success.

        Outside it, the decision is recorded first, and a restart carries it through.
        """
        if staging := namespace.staging_of(job.spec, job.id):
            self._set(job.id, publishing=encode(commit))
            job.publishing = commit
            overwrite, marker = job.spec.overwrite, job.spec.success_marker
            staging.publish(commit.outputs, overwrite=overwrite, success_marker=marker)
            return

        def publish_and_end(transaction: Transaction) -> None:
            settings = self._cluster.settings
            namespace.publish_output(transaction, job.spec, job.upload, commit.outputs, settings)
            _record_end(transaction, job, commit.history.status, folder_bytes)

        folder_bytes = self._save_history(commit.history)
        self._cluster.change(publish_and_end)
        job.status = commit.history.status

    def end(self, job: StoredJob, history: JobHistory) -> None:
        status, folder_bytes = history.status, self._save_history(history)
        self._cluster.change(lambda t: _record_end(t, job, status, folder_bytes), frees_space=True)
        job.status = status

    def discard_staged(self) -> None:
        """Remove what jobs that have ended left beside their output."""
        for job_id, spec in self._rows("SELECT id, spec FROM jobs WHERE ended AND staged"):
            try:
                if staging := namespace.staging_of(decode(spec, type=JobSpec), job_id):
                    staging.discard()
            except Exception as error:  # each kind of storage has errors of its own
                log.warning("Cannot remove what %s staged beside its output: %s", job_id, error)
            self._set(job_id, staged=False)

    def prune(self) -> None:
        """Forget the oldest jobs, once there are too many or their folders are too large."""
        query = """SELECT id FROM (
            SELECT id, row_number() OVER newest AS place, sum(folder_bytes) OVER newest AS total
            FROM jobs WHERE ended WINDOW newest AS (ORDER BY number DESC)
        ) WHERE place > ? OR total > ?"""
        if old := self._rows(query, JOBS_KEPT, BYTES_KEPT):
            self._cluster.change(
                lambda t: t.db.executemany("DELETE FROM jobs WHERE id = ?", old).close(),
                frees_space=True,
            )
        for (job_id,) in old:
            self.folder(job_id).remove()

    def _set(self, job_id: str, **columns: object) -> None:
        self._cluster.change(lambda t: _update(t.db, job_id, **columns))

    def _save_history(self, history: JobHistory) -> int:
        """Returns the size of the job's folder. A full disk costs the history, not the job."""
        folder = self.folder(history.status.id)
        with suppress(OSError):
            folder.save_history(history)
            return folder.size_bytes()
        return 0


def _record_end(transaction: Transaction, job: StoredJob, status: JobStatus, size: int) -> None:
    cleared = {"files": None, "publishing": None}
    _update(transaction.db, job.id, ended=1, status=encode(status), folder_bytes=size, **cleared)
    references.unpin(transaction, job.id)
    references.drop_upload(transaction, job.upload)


def _update(db: sqlite3.Connection, job_id: str, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    db.execute(f"UPDATE jobs SET {assignments} WHERE id = ?", [*columns.values(), job_id])
