"""A job's life on the NameNode: submission, running, commit and history.

Only the submission and the end are durable. After a restart a job runs again from the start, on
the input blocks that it pinned, under a new epoch that fences its old attempts.
"""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dfs.errors import DfsError, InvalidError, NotFoundError, UnavailableError
from dfs.net.daemon import spawn
from mapreduce import wire
from mapreduce.history import (
    ATTEMPTS_PER_PAGE,
    AttemptRecord,
    JobFailure,
    JobHistory,
    JobStatus,
    job_of,
)
from mapreduce.protocol import Plan
from mapreduce.scheduler.events import TICK_S, Cancel, Commit, Committed, End, Submit
from mapreduce.scheduler.splits import plan_job
from mapreduce.scheduler.stages import check_spec
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.jobs import namespace
from namenode.jobs.dispatcher import Dispatcher
from namenode.jobs.store import JobStore, StoredJob

MAX_RUNNING_JOBS = 256
MAX_JOB_LOG_BYTES = 64 << 20
# Each waiting client holds a server thread, and heartbeats must still find one.
MAX_WAITING_CLIENTS = 32
log = logging.getLogger(__name__)


@dataclass
class OpenJob:
    """A job whose end is not yet durable. Until then it shows as running."""

    stored: StoredJob
    history: JobHistory  # for when the scheduler does not have the job
    ending: bool = False
    log_bytes: int = 0
    closed: threading.Event = field(default_factory=threading.Event)


class JobService:
    def __init__(self, folder: Path, cluster: Cluster, files: Files) -> None:
        self._cluster, self._files = cluster, files
        store = self._store = JobStore(folder, cluster)
        self._dispatcher = Dispatcher(lambda: cluster.status().datanodes, self._defer)
        self._lock, self._scheduler = self._dispatcher.lock, self._dispatcher.scheduler
        self._chores = ThreadPoolExecutor(8, "job-chores")
        self._waiting_clients = threading.Semaphore(MAX_WAITING_CLIENTS)
        self._open = {job.id: OpenJob(job, JobHistory(job.status)) for job in store.unfinished()}
        self._arriving: set[str] = set()
        self._ended_history = lru_cache(maxsize=1)(store.history)
        self.poll = self._dispatcher.poll

    def start(self) -> None:
        interrupted = list(self._open.values())
        spawn("job-ticks", self._tick_forever)
        spawn("job-recovery", lambda: self._resume(interrupted))

    # For clients

    def submit(self, submission: wire.Submission) -> str:
        job_id = f"job-{submission.key[:8]}"
        if len(submission.bundle) > wire.MAX_BUNDLE_BYTES:
            raise InvalidError("A job's code and side files are limited to 64 MiB.")
        with self._lock:
            if job_id in self._arriving:
                raise UnavailableError("an earlier try of this submission is under way")
            self._arriving.add(job_id)
        try:
            if not self._store.has(job_id, submission.key):
                self._admit(job_id, submission)
        finally:
            self._arriving.remove(job_id)
        return job_id

    def status(self, job_id: str, wait_s: float = 0) -> JobStatus:
        job = self._open.get(job_id)
        if job is None:
            return self._store.status(job_id)
        if wait_s and self._waiting_clients.acquire(timeout=min(wait_s, TICK_S)):
            job.closed.wait(wait_s)
            self._waiting_clients.release()
        with self._lock:
            running = job_id in self._scheduler.job_ids
            return self._scheduler.status(job_id) if running else job.history.status

    def statuses(self) -> list[JobStatus]:
        return [
            self.status(status.id) if status.state == "running" else status
            for status in self._store.statuses()
        ]

    def cancel(self, job_id: str) -> None:
        with self._lock:
            job = self._open.get(job_id)
            if job_id in self._scheduler.job_ids:
                self._dispatcher.handle(Cancel(job_id))
            elif job and not job.ending and not job.stored.publishing:
                self._defer(End(job_id, JobHistory(replace(job.stored.status, state="cancelled"))))
        self.status(job_id, wire.MAX_WAIT_S)  # so that a restart does not bring the job back

    def history(self, job_id: str) -> JobHistory:
        with self._lock:
            if job_id in self._scheduler.job_ids:
                return self._scheduler.history(job_id)
            if job := self._open.get(job_id):
                return job.history
        if (status := self._store.status(job_id)).state == "running":
            return JobHistory(status)
        return self._ended_history(job_id)

    def attempts(self, job_id: str, start: int) -> list[AttemptRecord]:
        with self._lock:
            if job_id in self._scheduler.job_ids:
                return self._scheduler.attempts(job_id, start)
        return self.history(job_id).attempts[start : start + ATTEMPTS_PER_PAGE]

    def log(self, job_id: str, attempt_id: str) -> str:
        self.status(job_id)
        with suppress(msgspec.ValidationError):
            if job_of(msgspec.convert(attempt_id, wire.AttemptId)) == job_id:
                return self._store.folder(job_id).log(attempt_id)
        raise NotFoundError(f"Job {job_id} has no attempt {attempt_id!r}.")

    def submission(self, job_id: str) -> wire.Submission:
        return self._store.submission(job_id)

    def running_attempts(self, node_id: str) -> list[str]:
        with self._lock:
            return self._scheduler.running(node_id)

    # For DataNodes

    def report(self, report: wire.Report) -> None:
        for piece in report.logs:
            # A job that has ended may still hear the last words of the attempts that it killed.
            if job := self._open.get(job_of(piece.attempt_id)):
                job.log_bytes += len(piece.data)
                if job.log_bytes > MAX_JOB_LOG_BYTES:
                    notice = b"[the rest is left out: a job's logs hold 64 MiB]\n"
                    piece = replace(piece, data=notice if piece.offset == 0 else b"")
            with suppress(OSError):  # a full disk costs the log, not the job
                self._store.folder(job_of(piece.attempt_id)).write_log(piece)
        self._dispatcher.report(report)

    # Running

    def _admit(self, job_id: str, submission: wire.Submission) -> None:
        if len(self._open) >= MAX_RUNNING_JOBS:
            raise InvalidError(f"{MAX_RUNNING_JOBS} jobs are running, the limit. Wait for some.")
        self._cluster.require_writable()
        spec, now_ms = submission.spec, time.time_ns() // 1_000_000
        with self._cluster.database.read() as db:
            files = namespace.survey(db, job_id, spec)
        status = JobStatus(job_id, spec.name, "running", spec.output, now_ms, 0)
        stored = StoredJob(spec, files, status)
        plan = self._plan(stored)
        self._store.add(stored, submission)
        job = self._open[job_id] = OpenJob(stored, JobHistory(status))
        self._schedule(job, plan, submission.bundle)

    def _plan(self, job: StoredJob) -> Plan:
        self._dispatcher.wait_for_newcomers()
        located = self._cluster.locate([block for file in job.files for block in file.blocks])
        holders = {each.block.id: [node.id for node in each.datanodes] for each in located}
        slots = self._scheduler.slots or self._cluster.settings.host_slots
        plan = plan_job(job.spec, job.files, slots, lambda block: holders[block.id])
        check_spec(job.spec, plan)
        return plan

    def _schedule(self, job: OpenJob, plan: Plan, bundle: bytes) -> None:
        stored, settings = job.stored, self._cluster.settings
        event = Submit(stored.id, stored.spec, plan, stored.status.submitted_ms, stored.epoch)
        layout = (settings.default_replication, settings.block_size_bytes)
        code = wire.Prepare(stored.id, stored.spec, bundle, stored.upload, *layout)
        with self._lock:
            if not job.ending:
                self._dispatcher.submit(event, code)

    def _resume(self, jobs: list[OpenJob]) -> None:
        while not self._cluster.is_writable:
            time.sleep(TICK_S)
        self._chores.submit(self._store.discard_staged)
        for job in jobs:
            log.info("Resuming %s", job.stored.id)
            try:
                if commit := job.stored.publishing:
                    self._store.publish(job.stored, commit)
                    self._defer(End(commit.job_id, commit.history))
                else:
                    self._store.next_epoch(job.stored)
                    bundle = self._store.folder(job.stored.id).bundle()
                    self._schedule(job, self._plan(job.stored), bundle)
            except Exception as error:
                failure = JobFailure(f"It could not go on after the NameNode restarted: {error}")
                status = replace(job.stored.status, state="failed", failure=failure)
                self._defer(End(status.id, JobHistory(status)))

    def _tick_forever(self) -> None:
        while True:
            time.sleep(TICK_S if self._open else 5 * TICK_S)
            self._dispatcher.tick()
            for job in list(self._open.values()):
                self._files.renew_lease(job.stored.upload)

    # Ending

    def _defer(self, action: Commit | End) -> None:
        with self._lock:
            job = self._open.get(action.job_id)
            if job is None or job.ending:
                return
            if isinstance(action, Commit):
                self._chores.submit(self._commit, job, action)
                return
            job.ending = True
            status = replace(action.history.status, state="running", failure=None)
            job.history = replace(action.history, status=status)
            self._chores.submit(self._end, job, action.history)

    def _commit(self, job: OpenJob, commit: Commit) -> None:
        try:
            self._store.publish(job.stored, commit)
        except Exception as error:  # each kind of storage has errors of its own
            if not isinstance(error, DfsError | OSError):
                log.exception("Cannot publish %s", commit.job_id)
            problem = f"Its output could not be published: {error}"
            self._dispatcher.handle(Committed(commit.job_id, problem))
        else:
            self._dispatcher.handle(Committed(commit.job_id))

    def _end(self, job: OpenJob, history: JobHistory) -> None:
        while not job.stored.ended:
            try:
                self._store.end(job.stored, history)
            except DfsError as error:  # safe mode, or a full disk
                log.warning("Cannot yet record the end of %s: %s", job.stored.id, error)
                time.sleep(1)
        with suppress(DfsError):  # the end of the next job makes up for it
            self._store.discard_staged()
        with self._lock:
            job.history = replace(history, status=job.stored.status)
            del self._open[job.stored.id]
        job.closed.set()
        with suppress(DfsError):
            self._store.prune()
