"""Tells the NameNode how attempts are doing: an end at once, progress and logs at intervals."""

import logging
import threading
import time
from collections.abc import Iterator

import msgspec

from dfs.errors import DfsError
from dfs.net.namenode import NameNodeLink
from mapreduce.protocol import Crashed, Outcome
from mapreduce.scheduler.events import Finished
from mapreduce.wire import MAX_BODY_BYTES, LogPiece, Report
from mapreduce.worker import AttemptFiles, Worker

INTERVAL_S = 0.2
ENDS_PER_REPORT = 8
SHARE_BYTES = MAX_BODY_BYTES // (ENDS_PER_REPORT + 2)  # of a report, for one end or for all logs
log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, node: str, namenode: NameNodeLink, worker: Worker) -> None:
        self._node, self._namenode, self._worker = node, namenode, worker
        self._changed = threading.Condition()
        self._session = ""
        self._sent_bytes: dict[AttemptFiles, int] = {}  # of each followed attempt's log
        self._ended: dict[AttemptFiles, Finished] = {}

    def begin_session(self, session: str) -> None:
        with self._changed:
            self._session, self._sent_bytes, self._ended = session, {}, {}
            self._changed.notify_all()

    def follow(self, files: AttemptFiles) -> None:
        with self._changed:
            self._sent_bytes[files] = 0
            self._changed.notify_all()

    def end(self, files: AttemptFiles, outcome: Outcome, status: str | None = None) -> None:
        if len(msgspec.msgpack.encode(outcome)) > SHARE_BYTES:
            outcome = Crashed("the description of its result is over the limit of 8 MiB")
        with self._changed:
            if files in self._sent_bytes:
                self._ended[files] = Finished(files.attempt_id, outcome, status)
                self._changed.notify_all()

    def unreported(self) -> list[AttemptFiles]:
        """The attempts that are running, or whose end the NameNode has yet to hear."""
        with self._changed:
            return list(self._sent_bytes)

    def wait_until_reported(self, attempts: list[AttemptFiles], timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._sent_bytes.keys().isdisjoint(attempts), timeout_s)

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._sent_bytes)
                self._changed.wait_for(lambda: self._ended, INTERVAL_S)
                session, sent_bytes = self._session, dict(self._sent_bytes)
                ended = dict(list(self._ended.items())[:ENDS_PER_REPORT])
            # Logs are read after the ends are noted, so an ended attempt's log is whole.
            logs = dict(_new_output({files: sent_bytes[files] for files in ended} | sent_bytes))
            finished = list(ended.values())
            progress = self._worker.progress()
            if not (logs or progress or finished):
                continue
            if self._send(Report(self._node, session, list(logs.values()), progress, finished)):
                with self._changed:
                    for files in logs.keys() & self._sent_bytes.keys():
                        self._sent_bytes[files] += len(logs[files].data)
                    for files in ended.keys() & self._ended.keys():
                        del self._ended[files], self._sent_bytes[files]
                    self._changed.notify_all()

    def _send(self, report: Report) -> bool:
        body = msgspec.msgpack.encode(report)
        try:
            self._namenode.retry(lambda link, url: link.send("POST", f"{url}/tasks/report", body))
        except DfsError as error:
            log.warning("Cannot report on tasks: %s", error)
            time.sleep(INTERVAL_S)
            return False
        return True


def _new_output(sent_bytes: dict[AttemptFiles, int]) -> Iterator[tuple[AttemptFiles, LogPiece]]:
    room_bytes = SHARE_BYTES
    for files, offset in sent_bytes.items():
        try:
            with files.log.open("rb") as file:
                file.seek(offset)
                data = file.read(room_bytes)
        except OSError:
            continue
        if data:
            room_bytes -= len(data)
            yield files, LogPiece(files.attempt_id, offset, data)
