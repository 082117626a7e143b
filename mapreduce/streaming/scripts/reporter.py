"""A script's stderr: counters and status for the job, and everything else for the task's log."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from dfs.errors import InvalidError
from mapreduce.api.task_context import context
from mapreduce.protocol import Fault, TaskError

if TYPE_CHECKING:
    from mapreduce.engine.task import Task

TAIL_BYTES = 4000
MAX_LINE_BYTES = 1 << 20
_COUNTER = re.compile(r"counter:([^,]*),([^,]*),([+-]?[0-9]{1,18})")


class Reporter:
    def __init__(self, prefix: bytes | None, task: "Task") -> None:
        self._task = task
        self._reports = prefix and re.compile(b"^" + re.escape(prefix) + b"(.*)\n", re.MULTILINE)
        self._unfinished = b""
        self._tail = b""

    @property
    def tail(self) -> str:
        """The last of what went to the log."""
        return self._tail.decode(errors="backslashreplace")

    def feed(self, data: bytes) -> None:
        data = self._unfinished + data
        ended = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        if len(data) - ended > MAX_LINE_BYTES:
            ended = len(data)
        self._unfinished = data[ended:]
        self._take(data[:ended].replace(b"\r\n", b"\n").replace(b"\r", b"\n"))

    def finish(self) -> None:
        if self._unfinished:
            self.feed(b"\n")

    def _take(self, lines: bytes) -> None:
        if self._reports:
            parts = self._reports.split(lines)
            lines, reports = b"".join(parts[0::2]), parts[1::2]
            # Scripts often count each record, so equal lines are handled together.
            for report, times in Counter(reports).items():
                if not report.startswith(b"status:"):
                    self._count(report.decode(errors="replace").strip(), times)
            if status := next((r for r in reversed(reports) if r.startswith(b"status:")), None):
                self._task.report(status.removeprefix(b"status:").decode(errors="replace").strip())
        self._tail = (self._tail + lines)[-TAIL_BYTES:]
        _log(lines)

    def _count(self, report: str, times: int) -> None:
        if found := _COUNTER.fullmatch(report):
            try:
                context.count(f"{found[1].strip()}.{found[2]}", int(found[3]) * times)
            except InvalidError as error:
                raise TaskError(Fault("count", str(error), retry=False)) from None
        else:
            _log(f"Ignored the report {report!r}: it is not counter:GROUP,NAME,INTEGER.\n".encode())


def _log(data: bytes) -> None:
    if data:
        with open(2, "wb", closefd=False) as log:
            log.write(data)
