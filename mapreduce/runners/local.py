"""Runs jobs on this machine without a cluster, on the same scheduler, worker and engine."""

import json
import os
import subprocess
import sys
import threading
import time
from functools import cache
from typing import TYPE_CHECKING

from dfs.errors import InvalidError, NotFoundError
from dfs.settings import Settings
from mapreduce.history import JobHistory, JobStatus
from mapreduce.protocol import JobSpec
from mapreduce.runners.archive import Archive, JobFolder
from mapreduce.runners.base import Runner
from mapreduce.scheduler.events import TICK_S, Submit
from mapreduce.scheduler.inputs import list_inputs
from mapreduce.scheduler.splits import plan_job
from mapreduce.scheduler.stages import check_spec
from mapreduce.worker import AttemptFiles, Worker

if TYPE_CHECKING:
    from mapreduce.runners.driver import Driver

_creating = threading.Lock()
# By process too, since a forked copy of this one inherits no threads.
_drivers: dict[tuple[int, str], "Driver"] = {}


@cache
def _worker(pid: int) -> Worker:
    return Worker()


class LocalRunner(Runner):
    """`slots` tasks run at once. With `detach`, a job gets a process that outlives this one.

    Whatever needs fsspec is imported late, so that the worker starts during that import.
    """

    name = "local"

    def __init__(self, slots: int | None = None, detach: bool = False) -> None:
        self._slots = Settings().host_slots if slots is None else slots
        self._detach = detach
        self._archive = Archive(self.name)
        if self._slots < 1:
            raise InvalidError(f"A runner needs at least 1 slot, not {slots}.")

    def warm(self) -> None:
        if not self._detach:
            with _creating:
                _worker(os.getpid()).warm()

    def url(self, path: str) -> str:
        from mapreduce.runners.storage import local_url

        return local_url(path)

    def submit(self, spec: JobSpec, bundle: bytes) -> str:
        from mapreduce.runners.storage import (
            FsspecTree,
            check_output_can_be_made,
            check_output_is_safe,
        )
        from mapreduce.worker.staging import Staging

        job_id = self._archive.new_id()
        files = list_inputs(spec.inputs, FsspecTree())
        check_output_is_safe(spec, files)
        staging = Staging(spec.output, job_id)
        check_output_can_be_made(spec.output)
        staging.check_output(spec.overwrite)
        plan = plan_job(spec, files, self._slots)
        check_spec(spec, plan)
        self._check_ready()
        submit = Submit(job_id, spec, plan, submitted_ms=time.time_ns() // 1_000_000)
        folder, lock_descriptor = self._archive.create(submit, bundle)
        if self._detach:
            self._spawn(folder, lock_descriptor)
        else:
            self._driver().start(submit, folder, lock_descriptor)
        return job_id

    def status(self, job_id: str, wait_s: float = 0) -> JobStatus:
        if driver := self._driver_of(job_id):
            job = driver.jobs.get(job_id)
            if job and job.ended.wait(wait_s) and job.final:
                return job.final.status
            with driver.lock:
                if job_id in driver.scheduler.job_ids:
                    return driver.scheduler.status(job_id)
            wait_s = 0
        folder, deadline = self._archive.folder(job_id), time.monotonic() + wait_s
        while (status := folder.status()).state == "running" and time.monotonic() < deadline:
            time.sleep(min(wait_s, TICK_S))
        return status

    def cancel(self, job_id: str) -> None:
        driver = self._driver_of(job_id)
        if driver and (job := driver.jobs.get(job_id)):
            job.cancel()
        elif (folder := self._archive.folder(job_id)).status().state == "running":
            folder.cancel_request.touch()

    def jobs(self) -> list[JobStatus]:
        return self._archive.statuses()

    def history(self, job_id: str) -> JobHistory:
        if driver := self._driver_of(job_id):
            with driver.lock:
                if job_id in driver.scheduler.job_ids:
                    return driver.scheduler.history(job_id)
        return self._archive.folder(job_id).history()

    def log(self, job_id: str, attempt_id: str) -> str:
        folder = self._archive.folder(job_id)
        if not attempt_id.startswith(f"{job_id}-") or "/" in attempt_id:
            raise NotFoundError(f"Job {job_id} has no attempt {attempt_id}.")
        return AttemptFiles(folder.path, attempt_id).read_log()

    def submission(self, job_id: str) -> tuple[JobSpec, bytes]:
        folder = self._archive.folder(job_id)
        return folder.submission().spec, folder.bundle.read_bytes()

    def adopt(self, job_id: str, lock_descriptor: int) -> None:
        """Run to its end a job that another process submitted with `detach`."""
        folder, driver = self._archive.folder(job_id), self._driver()
        driver.start(folder.submission(), folder, lock_descriptor)
        driver.finish()

    def _settings(self) -> dict[str, object]:
        """The arguments that make a runner like this one."""
        return {"slots": self._slots}

    def _check_ready(self) -> None:
        """Raise if no job can run here."""

    def _new_driver(self) -> "Driver":
        from mapreduce.runners.driver import Driver

        return Driver(_worker(os.getpid()), self._slots)

    def _driver(self) -> "Driver":
        key = os.getpid(), f"{self.name} {self._settings()}"
        with _creating:
            if key not in _drivers:
                _drivers[key] = self._new_driver()
            return _drivers[key]

    def _driver_of(self, job_id: str) -> "Driver | None":
        """None for a job that has ended, or that another process runs."""
        ours = (driver for (pid, _), driver in list(_drivers.items()) if pid == os.getpid())
        return next((driver for driver in ours if job_id in driver.jobs), None)

    def _spawn(self, folder: JobFolder, lock_descriptor: int) -> None:
        arguments = self.name, json.dumps(self._settings()), folder.path.name, str(lock_descriptor)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mapreduce.runners.detached", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock_descriptor],
            start_new_session=True,
        )
        os.close(lock_descriptor)
        threading.Thread(target=process.wait, daemon=True).start()
