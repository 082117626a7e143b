"""Starting and signalling daemons. Only a pid read from a held lock is ever signalled."""

import os
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from dfs.disk import Disk
from dfs.errors import DfsError
from dfs.home import DaemonFolder

STOP_S = 5


class Lifeline:
    """A pipe that nobody writes to. The daemons that read it end when its owner does."""

    def __init__(self) -> None:
        self.reading, writing = os.pipe()
        self.close = weakref.finalize(self, _close_all, self.reading, writing)
        os.register_at_fork(after_in_child=self.close)  # a fork is not the owner


@dataclass
class Child:
    """A daemon that this process started."""

    folder: DaemonFolder
    process: subprocess.Popen[bytes]

    def failure(self) -> str | None:
        """Why it ended, if it has."""
        status = self.process.poll()
        if status is None:
            return None
        lines = (self.folder.path / "stderr.log").read_text(errors="replace").splitlines()
        return lines[-1] if lines else f"It ended with status {status}. See {self.folder.log_file}."


def spawn(folder: DaemonFolder, module: str, args: list[str], lifeline: Lifeline | None) -> Child:
    Disk().make_folder(folder.path)
    command = [sys.executable, "-P", "-m", module, *args]
    with open(folder.path / "stderr.log", "wb") as stderr:
        process = subprocess.Popen(
            [*command, "--lifeline", str(lifeline.reading)] if lifeline else command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            cwd="/",
            pass_fds=[lifeline.reading] if lifeline else [],
            # A paused daemon cannot read its lifeline. But if it stays in the owner's session,
            # the system hangs it up when the owner dies and leaves its group an orphan.
            process_group=0 if lifeline else None,
            start_new_session=not lifeline,
        )
    return Child(folder, process)


def copy_metadata(namenode: DaemonFolder, action: Literal["save", "load"], file: Path) -> None:
    """Only the NameNode's own code knows its metadata."""
    arguments = [str(namenode.path), action, str(file.absolute())]
    command = [sys.executable, "-P", "-m", "namenode.backup", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        lines = result.stderr.splitlines()
        raise DfsError(lines[-1] if lines else f"The copy ended with status {result.returncode}.")


def is_paused(folder: DaemonFolder) -> bool:
    with suppress(psutil.NoSuchProcess):
        if running := folder.running():
            return psutil.Process(running.pid).status() == psutil.STATUS_STOPPED
    return False


def pause(folder: DaemonFolder) -> None:
    _send(_family(folder), signal.SIGSTOP)
    _wait(lambda: is_paused(folder))


def resume(folder: DaemonFolder) -> None:
    _send(_family(folder), signal.SIGCONT)


def end(folders: list[DaemonFolder], number: signal.Signals) -> None:
    """End daemons, and wait until they and the tasks that they ran are gone."""
    families = [family for family in map(_family, folders) if family]
    everyone = [process for family in families for process in family]

    def all_gone() -> bool:
        return all(map(_is_gone, everyone)) and not any(each.running() for each in folders)

    _send([daemon for daemon, *_ in families], number)
    _send(everyone, signal.SIGCONT)
    if not _wait(all_gone):
        _send(everyone, signal.SIGKILL)
        if not _wait(all_gone):
            pids = ", ".join(str(process.pid) for process in everyone if not _is_gone(process))
            raise DfsError(f"Processes {pids} do not end. Check the disk that they use.")


def _family(folder: DaemonFolder) -> list[psutil.Process]:
    """The daemon, then every process below it."""
    with suppress(psutil.NoSuchProcess):
        if running := folder.running():
            daemon = psutil.Process(running.pid)
            return [daemon, *daemon.children(recursive=True)]
    return []


def _send(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _wait(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + STOP_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def _close_all(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
