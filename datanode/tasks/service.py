"""Takes instructions from the NameNode by long poll, and carries them out on a worker."""

import logging
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO, assert_never
from urllib.parse import urlsplit

import msgspec
from flask import Flask, Response

from datanode.tasks.access import Access
from datanode.tasks.reporter import Reporter
from dfs.errors import DfsError, InvalidError, NotFoundError
from dfs.net.app import answer
from dfs.net.daemon import spawn
from dfs.net.namenode import NameNodeLink
from dfs.settings import Settings
from dfs.wire import SlowTasks
from mapreduce import wire
from mapreduce.history import job_of
from mapreduce.protocol import Interrupted
from mapreduce.worker import AttemptFiles, Order, Worker
from mapreduce.worker.partitions import PIECE_BYTES, open_range

RETRY_S = 0.1
log = logging.getLogger(__name__)


class TaskService:
    """`folder` holds a subfolder for each running job. Nothing in it outlives a session."""

    def __init__(
        self, node: str, folder: Path, replicas: Path, namenode: NameNodeLink, settings: Settings
    ) -> None:
        self._node, self._folder, self._replicas = node, folder, replicas
        self._namenode, self._settings = namenode, settings
        self._worker = Worker("datanode.tasks.host:ClusterHost")
        self._reporter = Reporter(node, namenode, self._worker)
        self._jobs: dict[str, wire.Prepare] = {}
        self._forgotten: SimpleQueue[str] = SimpleQueue()

    def add_routes(self, app: Flask) -> None:
        answer(app, wire.GrantPartitions, lambda call: str(self._job_folder(call.job_id)))
        answer(app, SlowTasks, lambda call: self._worker.slow_down(call.factor))
        app.get("/partitions/<attempt_id>/<int:offset>/<int:size_bytes>")(self._serve_partition)

    def start(self, url: str) -> None:
        """`url` is where this DataNode listens."""
        spawn("task-poll", lambda: self._poll_forever(url))
        spawn("task-report", self._reporter.run)
        spawn("task-tidy", self._tidy_forever)

    def _poll_forever(self, url: str) -> None:
        session, received = None, 0
        host, slots = urlsplit(url).hostname or "", self._settings.host_slots
        while True:
            try:
                reply = self._poll(wire.Poll(self._node, url, host, slots, session, received))
            except DfsError:  # the heartbeat says why
                time.sleep(RETRY_S)
                continue
            if reply.session != session:
                session, received = reply.session, 0
                self._begin_session(session)
            for instruction in reply.items:
                self._obey(instruction)
            received += len(reply.items)

    def _poll(self, poll: wire.Poll) -> wire.Instructions:
        body = msgspec.msgpack.encode(poll)
        reply = self._namenode.retry(
            lambda link, url: link.send("POST", f"{url}/tasks/poll", body, wait_s=wire.MAX_WAIT_S)
        )
        return msgspec.msgpack.decode(reply, type=wire.Instructions)

    def _begin_session(self, session: str) -> None:
        running = [files.attempt_id for files in self._reporter.unreported()]
        self._reporter.begin_session(session)
        for attempt_id in running:
            self._worker.kill(attempt_id)
        self._worker.wait(running)
        self._jobs.clear()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _obey(self, instruction: wire.Instruction) -> None:
        match instruction:
            case wire.Prepare():
                self._prepare(instruction)
            case wire.Run():
                self._run(instruction)
            case wire.Stop(attempt_id):
                self._worker.kill(attempt_id)
            case wire.Forget(job_id):
                self._jobs.pop(job_id, None)
                self._forgotten.put(job_id)
            case _:
                assert_never(instruction)

    def _prepare(self, job: wire.Prepare) -> None:
        folder = self._folder / job.job_id
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            folder.mkdir(exist_ok=True)
            (folder / "bundle").write_bytes(job.bundle)
        except OSError as error:
            log.warning("Cannot store %s: %s", job.job_id, error)
        else:
            self._jobs[job.job_id] = msgspec.structs.replace(job, bundle=b"")

    def _run(self, run: wire.Run) -> None:
        folder = self._folder / run.assignment.job_id
        files = AttemptFiles(folder, run.assignment.attempt_id)
        self._reporter.follow(files)
        try:
            job = self._jobs[run.assignment.job_id]
            access = msgspec.msgpack.encode(self._access(job, run))
        except KeyError:
            self._reporter.end(files, Interrupted("cannot store the job. Is the disk full?"))
        except DfsError as error:
            self._reporter.end(files, Interrupted(str(error)))
        else:
            order = Order(
                job.spec, str(folder / "bundle"), run.assignment, str(folder), None, access
            )
            self._worker.start(
                order, lambda end: self._reporter.end(files, end.outcome, end.status)
            )

    def _access(self, job: wire.Prepare, run: wire.Run) -> Access:
        return Access(
            node=self._node,
            replicas=str(self._replicas),
            peers=run.peers,
            namenode_url=self._namenode.url,
            token=self._namenode.link.token,
            timing=self._settings.timing,
            upload=job.upload,
            replication=job.replication,
            block_size_bytes=job.block_size_bytes,
        )

    def _tidy_forever(self) -> None:
        """Apart from the poll, because removing gigabytes must not hold up the next job."""
        while True:
            folder = self._folder / self._forgotten.get()
            dying = [files for files in self._reporter.unreported() if files.job_folder == folder]
            self._reporter.wait_until_reported(dying, timeout_s=5)
            if folder.name not in self._jobs:  # a restarted NameNode may have brought it back
                shutil.rmtree(folder, ignore_errors=True)

    def _job_folder(self, job_id: str) -> Path:
        if job_id not in self._jobs:
            raise NotFoundError(f"{self._node} holds nothing of {job_id}.")
        return self._folder / job_id

    def _serve_partition(self, attempt_id: str, offset: int, size_bytes: int) -> Response:
        try:
            msgspec.convert(attempt_id, wire.AttemptId)
        except msgspec.ValidationError:
            raise InvalidError(f"{attempt_id!r} is not an attempt's id.") from None
        path = AttemptFiles(self._job_folder(job_of(attempt_id)), attempt_id).partitions
        if not path.exists() or offset + size_bytes > path.stat().st_size:
            raise NotFoundError(f"{self._node} does not hold that output of {attempt_id}.")
        pieces = _pieces(open_range(path, offset, size_bytes))
        return Response(pieces, headers={"Content-Length": str(size_bytes)})


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    with stream:
        while piece := stream.read(PIECE_BYTES):
            yield piece
