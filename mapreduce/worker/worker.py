"""The owner's side of running attempts. It sets no timeouts: the scheduler says what to kill."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mapreduce.protocol import Crashed, Interrupted, Outcome, Position, Succeeded
from mapreduce.scheduler.events import Finished, Progress
from mapreduce.worker.gauge import read_gauge
from mapreduce.worker.orders import AttemptFiles, Order
from mapreduce.worker.pipe import Broken, Command, Event, Exited, Fork, Forked, Kill, kill_group

IDLE_S = 600.0
THROTTLE_PERIOD_S = 0.1
# A task has one core, and a thread pool would not survive the fork.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

OnEnd = Callable[[Finished], None]


@dataclass
class _Attempt:
    files: AttemptFiles
    on_end: OnEnd
    helper: "subprocess.Popen[bytes]"
    pid: int | None = None
    reading_number: int = 0


class Worker:
    """Starts its helper process when first needed, and ends it after `idle_s` without work."""

    def __init__(self, host: str = "mapreduce.worker.host:Host", idle_s: float = IDLE_S) -> None:
        self._host = host
        self._idle_s = idle_s
        self._changed = threading.Condition()
        self._helper: subprocess.Popen[bytes] | None = None
        self._listener: threading.Thread | None = None
        self._attempts: dict[str, _Attempt] = {}
        self._used_at = 0.0
        self._slowdown = 1.0
        self._stopped = False  # by the throttle
        self._throttle: threading.Thread | None = None

    def warm(self) -> None:
        """Begin to start the helper, ahead of the first attempt."""
        with self._changed:
            self._running_helper()

    def start(self, order: Order, on_end: OnEnd) -> None:
        """`on_end` is called exactly once, from another thread, also for a killed attempt."""
        files = AttemptFiles(Path(order.folder), order.assignment.attempt_id)
        try:
            files.private.mkdir(parents=True)
            files.order.write_bytes(msgspec.msgpack.encode(order))
            with self._changed:
                helper = self._running_helper()
                self._attempts[files.attempt_id] = _Attempt(files, on_end, helper)
                self._tell(Fork(order.folder, files.attempt_id))
        except OSError as error:
            shutil.rmtree(files.private, ignore_errors=True)
            outcome = Interrupted(f"cannot start the task: {error}")
            threading.Thread(target=on_end, args=(Finished(files.attempt_id, outcome),)).start()

    def kill(self, attempt_id: str) -> None:
        with self._changed:
            if attempt_id in self._attempts:
                self._tell(Kill(attempt_id))

    def wait(self, attempt_ids: list[str], timeout_s: float = 5) -> None:
        """Return once these attempts' processes are gone, and so can write no more files."""
        with self._changed:
            self._changed.wait_for(lambda: self._attempts.keys().isdisjoint(attempt_ids), timeout_s)

    def progress(self) -> list[Progress]:
        """An event for each attempt that has shown life since the last call."""
        with self._changed:
            attempts = list(self._attempts.items())
        events = []
        for attempt_id, attempt in attempts:
            now = read_gauge(attempt.files.gauge)
            if now and now.number != attempt.reading_number:
                attempt.reading_number = now.number
                events.append(Progress(attempt_id, now.progress, now.position, now.status))
        return events

    def slow_down(self, factor: float) -> None:
        """Make a straggler of this worker, by letting its attempts run one part in `factor`."""
        with self._changed:
            self._slowdown = factor
            if self._throttle is None:
                self._throttle = threading.Thread(target=self._throttle_attempts, daemon=True)
                self._throttle.start()
            self._changed.notify_all()

    def _throttle_attempts(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._slowdown > 1)
                running_s = THROTTLE_PERIOD_S / self._slowdown
            self._signal_attempts(signal.SIGSTOP)
            time.sleep(THROTTLE_PERIOD_S - running_s)
            self._signal_attempts(signal.SIGCONT)
            time.sleep(running_s)

    def _signal_attempts(self, number: int) -> None:
        with self._changed:
            self._stopped = number == signal.SIGSTOP
            for attempt in self._attempts.values():
                if attempt.pid:
                    kill_group(attempt.pid, number)

    def close(self) -> None:
        """End the helper and its attempts. A later `start` begins afresh."""
        with self._changed:
            listener = self._listener
            self._dismiss_helper()
        if listener and listener is not threading.current_thread():
            listener.join()

    def _running_helper(self) -> "subprocess.Popen[bytes]":
        self._used_at = time.monotonic()
        if self._helper is None:
            helper = self._helper = subprocess.Popen(
                [sys.executable, "-P", "-m", "mapreduce.worker.helper", self._host],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**ONE_THREAD, **os.environ, "PYTHONHASHSEED": "0"},
                process_group=0,  # out of reach of Ctrl-C, so that it lives to end its tasks
            )
            self._listener = threading.Thread(target=self._listen, args=(helper,), daemon=True)
            self._listener.start()
            threading.Thread(target=self._dismiss_when_idle, args=(helper,), daemon=True).start()
        return self._helper

    def _dismiss_helper(self) -> None:
        helper, self._helper = self._helper, None
        if helper and helper.stdin:
            with suppress(BrokenPipeError):
                helper.stdin.close()
            self._changed.notify_all()

    def _dismiss_when_idle(self, helper: "subprocess.Popen[bytes]") -> None:
        with self._changed:
            while not self._changed.wait_for(lambda: self._helper is not helper, self._idle_s / 4):
                if not self._attempts and time.monotonic() - self._used_at > self._idle_s:
                    self._dismiss_helper()

    def _tell(self, command: Command) -> None:
        if self._helper and self._helper.stdin:
            with suppress(BrokenPipeError):  # the listener is about to see it dead
                self._helper.stdin.write(msgspec.json.encode(command) + b"\n")
                self._helper.stdin.flush()

    def _listen(self, helper: "subprocess.Popen[bytes]") -> None:
        assert helper.stdout
        reason = ""
        with helper.stdout:
            for line in helper.stdout:
                match msgspec.json.decode(line, type=Event):
                    case Forked(attempt_id, pid):
                        with self._changed:
                            self._attempts[attempt_id].pid = pid
                            if self._stopped:
                                kill_group(pid, signal.SIGSTOP)
                    case Exited(attempt_id, code):
                        attempt = self._attempts[attempt_id]
                        self._end(attempt, _outcome(attempt.files, code))
                    case Broken() as broken:
                        reason = broken.reason
        with self._changed:
            if self._helper is helper:
                self._dismiss_helper()
            orphans = [attempt for attempt in self._attempts.values() if attempt.helper is helper]
        code = helper.wait()
        for attempt in orphans:
            if attempt.pid and code != 0:
                kill_group(attempt.pid)
            self._end(
                attempt, Interrupted(f"the worker's helper process {reason or _describe(code)}")
            )

    def _end(self, attempt: _Attempt, outcome: Outcome) -> None:
        last = read_gauge(attempt.files.gauge)
        shutil.rmtree(attempt.files.private, ignore_errors=True)
        if not isinstance(outcome, Succeeded):
            with suppress(OSError):
                attempt.files.partitions.unlink()
        with self._changed:
            del self._attempts[attempt.files.attempt_id]
            self._used_at = time.monotonic()
            self._changed.notify_all()
        attempt.on_end(Finished(attempt.files.attempt_id, outcome, last.status if last else None))


def _outcome(files: AttemptFiles, code: int) -> Outcome:
    try:
        outcome: Outcome = msgspec.msgpack.decode(files.outcome.read_bytes(), type=Outcome)
    except (OSError, msgspec.DecodeError) as error:
        if code == os.EX_IOERR:
            return Interrupted(f"cannot save the task's result: {error}. Is the disk full?")
        reading = read_gauge(files.gauge)
        hint = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
        return Crashed(
            f"its process {_describe(code)}{hint}", reading.position if reading else Position()
        )
    return outcome


def _describe(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    names = {known.value: known.name for known in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"
