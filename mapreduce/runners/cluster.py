"""Runs jobs on a cluster. The NameNode drives them, so they outlive the process that submits."""

import re
import time
from urllib.parse import urlsplit

import msgspec

from dfs import paths
from dfs.errors import InvalidError, NotFoundError
from dfs.net.namenode import NameNodeLink, new_id
from mapreduce import wire
from mapreduce.history import ATTEMPTS_PER_PAGE, AttemptRecord, JobHistory, JobStatus
from mapreduce.protocol import JobSpec
from mapreduce.runners.base import Runner

LISTING_S = 120  # a submission waits while its inputs are listed, perhaps in an object store


class ClusterRunner(Runner):
    """By default it reaches `DFS_URL` with `DFS_TOKEN`, or else the cluster in `DFS_HOME`."""

    def __init__(self, namenode: NameNodeLink | None = None) -> None:
        self._namenode = namenode or NameNodeLink.find()

    def url(self, path: str) -> str:
        if not path:
            raise InvalidError("An empty path names no file. Give a path or a URL.")
        if address := re.match(r"dfs://([^/]+:\d+)(?=/|$)", path):
            if address[1] != self._namenode.retry(lambda _, url: urlsplit(url).netloc):
                return path
            path = path[address.end() :]
        elif not path.startswith("dfs://") and re.match(r"[A-Za-z][\w+.:-]*://", path):
            from mapreduce.runners.storage import local_url  # imports fsspec, which is slow

            return local_url(path)
        return "dfs://" + paths.normalize(path.removeprefix("dfs://"))

    def submit(self, spec: JobSpec, bundle: bytes) -> str:
        body = msgspec.msgpack.encode(wire.Submission(new_id(), spec, bundle))
        if len(bundle) > wire.MAX_BUNDLE_BYTES or len(body) > wire.MAX_BODY_BYTES:
            raise InvalidError(
                f"Job {spec.name!r} with its side files is over the limit of 64 MiB. "
                "Put large data in the DFS, and open it from the job."
            )
        if wire.dfs_path(spec.output) is None:
            from mapreduce.runners.storage import check_output_is_safe

            check_output_is_safe(spec, [])  # only this process knows its working folder
        reply = self._namenode.retry(
            lambda link, url: link.send("POST", f"{url}/jobs", body, wait_s=LISTING_S)
        )
        return reply.decode()

    def status(self, job_id: str, wait_s: float = 0) -> JobStatus:
        deadline = time.monotonic() + wait_s
        while True:
            hold_s = min(max(0.0, deadline - time.monotonic()), wire.MAX_WAIT_S)
            status = self._namenode.call(wire.WatchJob(job_id, hold_s), wait_s=hold_s)
            if status.state != "running" or hold_s < wire.MAX_WAIT_S:
                return status

    def cancel(self, job_id: str) -> None:
        self._namenode.call(wire.CancelJob(job_id))

    def jobs(self) -> list[JobStatus]:
        return self._namenode.call(wire.ListJobs())

    def history(self, job_id: str) -> JobHistory:
        status = self.status(job_id)
        attempts: list[AttemptRecord] = []
        while True:
            page = self._namenode.call(wire.ListAttempts(job_id, len(attempts)))
            attempts += page
            if len(page) < ATTEMPTS_PER_PAGE:
                break
        skipped = self._namenode.call(wire.ListSkipped(job_id)) if status.skipped_records else []
        return JobHistory(status, attempts, skipped)

    def log(self, job_id: str, attempt_id: str) -> str:
        return self._namenode.call(wire.ReadLog(job_id, attempt_id))

    def submission(self, job_id: str) -> tuple[JobSpec, bytes]:
        if not re.fullmatch(r"[\w-]+", job_id, re.ASCII):
            raise NotFoundError(f"There is no job {job_id!r}. `mapreduce jobs` lists them.")
        body = self._namenode.retry(lambda link, url: link.send("GET", f"{url}/jobs/{job_id}"))
        submission = msgspec.msgpack.decode(body, type=wire.Submission)
        return submission.spec, submission.bundle
