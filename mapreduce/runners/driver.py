"""Drives the scheduler outside a cluster: one node, one workforce, and a thread for each job."""

import atexit
import os
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from mapreduce.history import JobHistory
from mapreduce.runners.archive import Archive, JobFolder
from mapreduce.scheduler.core import Scheduler
from mapreduce.scheduler.events import (
    TICK_S,
    Cancel,
    Commit,
    Committed,
    End,
    Event,
    Kill,
    Launch,
    NodeUp,
    Progress,
    Submit,
    Tick,
)
from mapreduce.worker import Order
from mapreduce.worker.staging import Staging
from mapreduce.worker.worker import OnEnd

SAVE_EVERY_S = 1.0


class Workforce(Protocol):
    """Whatever runs the attempts: a `Worker`, or Spark."""

    def warm(self) -> None: ...

    def start(self, order: Order, on_end: OnEnd) -> None: ...

    def kill(self, attempt_id: str) -> None: ...

    def wait(self, attempt_ids: list[str]) -> None: ...

    def progress(self) -> list[Progress]: ...


class Driver:
    """The jobs of one process share it, and so share its slots fairly."""

    node = "local"

    def __init__(self, worker: Workforce, slots: int) -> None:
        self.worker = worker
        self.scheduler = Scheduler()
        self.lock = threading.RLock()
        self.jobs: dict[str, LocalJob] = {}
        self._pid = os.getpid()
        self.handle(NodeUp(self.node, self.node, slots))
        atexit.register(self.finish)

    def start(self, submit: Submit, folder: JobFolder, lock_descriptor: int) -> None:
        self.worker.warm()  # now, since an exiting Python can start no threads
        job = LocalJob(self, submit, folder, lock_descriptor)
        with self.lock:
            self.jobs[submit.job_id] = job
            job.thread.start()

    def handle(self, event: Event) -> None:
        with self.lock:
            for action in self.scheduler.handle(event, time.monotonic()):
                match action:
                    case Launch(_, assignment):
                        self.worker.start(self.jobs[assignment.job_id].order(action), self.handle)
                    case Kill(_, attempt_id):
                        self.worker.kill(attempt_id)
                    case Commit() | End():
                        self.jobs[action.job_id].inbox.put(action)

    def finish(self) -> None:
        """Local jobs need this process, so it stays until they end. Ctrl-C cancels them."""
        jobs = list(self.jobs.values()) if os.getpid() == self._pid else []
        try:
            for job in jobs:
                job.gone.wait()
        except KeyboardInterrupt:
            for job in jobs:
                job.cancel()
            for job in jobs:
                job.gone.wait()


class LocalJob:
    """Does a job's slow work, such as publishing, without holding up the other jobs.

    Submitting and cancelling happen here too, where Ctrl-C cannot interrupt the scheduler.
    """

    def __init__(
        self, driver: Driver, submit: Submit, folder: JobFolder, lock_descriptor: int
    ) -> None:
        self.inbox: SimpleQueue[Commit | End | Cancel] = SimpleQueue()
        self.thread = threading.Thread(target=self._run, name=submit.job_id, daemon=True)
        self.ended = threading.Event()
        self.gone = threading.Event()
        self._driver = driver
        self._submit = submit
        self._folder = folder
        self._lock_descriptor = lock_descriptor
        self._environment = dict(os.environ)
        self._archive = Archive(driver.node)
        self.final: JobHistory | None = None

    def cancel(self) -> None:
        self.inbox.put(Cancel(self._submit.job_id))

    def order(self, launch: Launch) -> Order:
        bundle, folder = str(self._folder.bundle), str(self._folder.path)
        return Order(self._submit.spec, bundle, launch.assignment, folder, self._environment)

    def _run(self) -> None:
        try:
            self._driver.handle(self._submit)
            history = self._follow()
            self._driver.worker.wait([attempt.id for attempt in history.attempts])
            self.final = history
            _tidy(self._folder, history)
            self.ended.set()
            for folder in self._archive.folders():
                if folder.is_abandoned():
                    with suppress(FileNotFoundError):  # another process got there first
                        _tidy(folder, folder.history())
            self._archive.prune()
        finally:
            os.close(self._lock_descriptor)
            del self._driver.jobs[self._submit.job_id]
            self.ended.set()
            self.gone.set()

    def _follow(self) -> JobHistory:
        save_at = time.monotonic() + TICK_S
        while True:
            try:
                message = self.inbox.get(timeout=TICK_S)
            except Empty:
                self._tick()
                if time.monotonic() >= save_at:
                    self._save()
                    save_at = time.monotonic() + SAVE_EVERY_S
                continue
            match message:
                case End():
                    return message.history
                case Commit():
                    self._driver.handle(Committed(message.job_id, self._publish(message)))
                case Cancel():
                    self._driver.handle(message)

    def _tick(self) -> None:
        for progress in self._driver.worker.progress():
            self._driver.handle(progress)
        self._driver.handle(Tick())
        if self._folder.cancel_request.exists():
            self.cancel()

    def _save(self) -> None:
        scheduler, job_id = self._driver.scheduler, self._submit.job_id
        with self._driver.lock:
            if job_id not in scheduler.job_ids:
                return
            history = scheduler.history(job_id)
        with suppress(OSError):  # a full disk fails the tasks, which say so
            self._folder.save(history)

    def _publish(self, commit: Commit) -> str | None:
        spec = self._submit.spec
        try:
            Staging(spec.output, commit.job_id).publish(
                commit.outputs, overwrite=spec.overwrite, success_marker=spec.success_marker
            )
        except Exception as error:  # each kind of storage has errors of its own
            return f"Its output could not be published: {error}"
        return None


def _tidy(folder: JobFolder, history: JobHistory) -> None:
    """Nothing that goes wrong here changes how the job ended."""
    with suppress(Exception):
        Staging(history.status.output, history.status.id).discard()
    with suppress(OSError):
        folder.remove_work_files()
        folder.save(history)
    folder.lock.unlink(missing_ok=True)
