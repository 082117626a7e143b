"""The NameNode's end of one DataNode's long poll."""

import socket
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from dfs.net.namenode import new_id
from mapreduce.wire import Instruction

# A node polls again at once, so one that has stayed away this long is worth a probe.
AWAY_S = 0.05
PROBE_S = 0.1


@dataclass(eq=False)
class Session:
    """Every method but `refuses_connections` needs the lock behind `changed`."""

    node: str
    url: str
    changed: threading.Condition
    id: str = field(default_factory=new_id)
    prepared: set[str] = field(default_factory=set)  # the jobs whose code the node was sent
    suspect: bool = False
    _unconfirmed: list[Instruction] = field(default_factory=list)
    _confirmed: int = 0
    _polls: int = 0
    _left_at: float = field(default_factory=time.monotonic)

    def send(self, instruction: Instruction) -> None:
        self._unconfirmed.append(instruction)
        self.changed.notify_all()

    def collect(self, received: int, wait_s: float) -> list[Instruction]:
        """What follows the first `received` instructions. They stay until the next poll."""
        if received < self._confirmed:  # a delayed copy of an earlier poll
            return []
        del self._unconfirmed[: received - self._confirmed]
        self._confirmed = received
        self._polls += 1
        if not self._unconfirmed:
            self.changed.wait(wait_s)
        self._polls -= 1
        self._left_at = time.monotonic()
        return list(self._unconfirmed) if received == self._confirmed else []

    @property
    def is_away(self) -> bool:
        return not self._polls and time.monotonic() - self._left_at > AWAY_S

    def refuses_connections(self) -> bool:
        """True of a killed process, but not of a starved or paused one."""
        address = urlsplit(self.url)
        try:
            socket.create_connection((address.hostname, address.port or 0), PROBE_S).close()
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
        return False
