"""What a worker and its helper process say to each other, one JSON line at a time."""

import os
import signal
from contextlib import suppress

from msgspec import Struct


class Fork(Struct, tag=True):
    folder: str
    attempt_id: str


class Kill(Struct, tag=True):
    attempt_id: str


class Forked(Struct, tag=True):
    attempt_id: str
    pid: int


class Exited(Struct, tag=True):
    attempt_id: str
    code: int  # negative for a signal


class Broken(Struct, tag=True):
    """The helper's last words, when it cannot load the engine."""

    reason: str


Command = Fork | Kill
Event = Forked | Exited | Broken


def kill_group(pid: int, number: int = signal.SIGKILL) -> None:
    # macOS answers "not permitted" for a group that holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)
