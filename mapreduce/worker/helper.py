"""The warm process that every attempt is forked from.

It has run the engine once, so a fork reaches its first result in milliseconds. It has one thread
and never loads job code, so a fork inherits no held lock and nothing of an earlier job.
"""

import gc
import os
import selectors
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

import msgspec

from mapreduce.worker.logs import CappedLog
from mapreduce.worker.orders import AttemptFiles
from mapreduce.worker.pipe import Broken, Command, Event, Exited, Fork, Forked, Kill, kill_group

TASK_NICENESS = 10  # heartbeats must win against tasks on a busy machine
PIPE_BYTES = 1 << 16

RunAttempt = Callable[[AttemptFiles], None]


@dataclass
class Child:
    attempt_id: str
    output: int  # the read end of its stdout and stderr
    log: CappedLog


class Helper:
    def __init__(self, commands: int, events: int, run: RunAttempt) -> None:
        self._run = run
        self._commands = commands
        self._events = events
        self._unread = b""
        self._children: dict[int, Child] = {}
        self._selector: selectors.BaseSelector = selectors.PollSelector()
        self._deaths, self._death_notice = os.pipe()

    def serve(self) -> None:
        """Run until the owner's pipe closes, however the owner ended."""
        os.set_blocking(self._death_notice, False)
        signal.set_wakeup_fd(self._death_notice)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._watch(self._deaths, self._reap)
        self._watch(self._commands, self._obey)
        try:
            while True:
                for key, _ in self._selector.select():
                    # An earlier handler of this round may have closed the pipe.
                    if self._selector.get_map().get(key.fd) is key:
                        key.data()
        except (EOFError, BrokenPipeError):
            pass
        finally:
            for pid in self._children:
                kill_group(pid)
                os.waitpid(pid, 0)

    def _watch(self, pipe: int, handler: Callable[[], object]) -> None:
        self._selector.register(pipe, selectors.EVENT_READ, handler)

    def _obey(self) -> None:
        data = os.read(self._commands, PIPE_BYTES)
        if not data:
            raise EOFError
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            match msgspec.json.decode(line, type=Command):
                case Fork(folder, attempt_id):
                    self._fork(AttemptFiles(Path(folder), attempt_id))
                case Kill(attempt_id):
                    for pid, child in self._children.items():
                        if child.attempt_id == attempt_id:
                            kill_group(pid)

    def _fork(self, files: AttemptFiles) -> None:
        output, child_output = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.close(output)
            self._become_attempt(files, child_output)
        # Both sides set the group, so that it exists whichever runs first.
        with suppress(ProcessLookupError, PermissionError):
            os.setpgid(pid, pid)
        os.close(child_output)
        os.set_blocking(output, False)
        child = self._children[pid] = Child(files.attempt_id, output, CappedLog(files.log))
        self._watch(output, partial(self._copy_output, child))
        _tell(self._events, Forked(files.attempt_id, pid))

    def _become_attempt(self, files: AttemptFiles, output: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            os.nice(TASK_NICENESS)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(output, 1)
            os.dup2(output, 2)
            siblings = [child.output for child in self._children.values()]
            own = [output, self._commands, self._events, self._deaths, self._death_notice]
            for pipe in siblings + own:
                os.close(pipe)
            self._run(files)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _copy_output(self, child: Child) -> bool:
        """Move one piece of output to the log. False when there was none."""
        try:
            data = os.read(child.output, PIPE_BYTES)
        except BlockingIOError:
            return False
        if data:
            child.log.write(data)
        else:
            self._stop_watching(child)
        return bool(data)

    def _stop_watching(self, child: Child) -> None:
        if child.output in self._selector.get_map():
            self._selector.unregister(child.output)

    def _reap(self) -> None:
        os.read(self._deaths, PIPE_BYTES)
        while self._children:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if child := self._children.pop(pid, None):
                kill_group(pid)  # whatever the task started and left behind
                self._copy_output(child)  # one read empties a pipe
                self._stop_watching(child)
                os.close(child.output)
                child.log.close()
                _tell(self._events, Exited(child.attempt_id, os.waitstatus_to_exitcode(status)))


def _tell(events: int, event: Event) -> None:
    os.write(events, msgspec.json.encode(event) + b"\n")


def _warm_up(host: str) -> RunAttempt:
    from mapreduce.engine import warm_up
    from mapreduce.worker import attempt

    host_class = resolve_name(host)
    host_class.warm_up()
    warm_up()
    return partial(attempt.run, host_class=host_class)


def main() -> None:
    commands, events = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    try:
        run = _warm_up(sys.argv[1])
    except Exception as error:
        _tell(events, Broken(f"cannot load the engine in {sys.executable}: {error!r}"))
        raise
    gc.freeze()  # or a task's collector would touch, and so copy, every inherited page
    Helper(commands, events, run).serve()
    os._exit(0)  # the owner is waiting, and there is nothing to save


if __name__ == "__main__":
    main()
