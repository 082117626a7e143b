"""What the NameNode knows of one DataNode."""

from dataclasses import dataclass, field

from dfs import wire
from dfs.heartbeat import Register


@dataclass
class ReportInProgress:
    sequence: int
    next_page: int = 0
    seen: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Node:
    """One registration. A DataNode that registers again starts from a new `Node`."""

    registration: Register
    session: str
    draining: bool = False
    drained: bool = False
    dead: bool = False
    suspect: bool = False
    used_bytes: int = 0
    free_bytes: int = 0
    turn: float = 0  # placement favours the lowest

    applied: int | None = None  # the last change applied; None before the first block report
    report: ReportInProgress | None = None
    replicas: dict[str, int] = field(default_factory=dict)  # block -> copy
    corrupt: set[str] = field(default_factory=set)

    # Orders that stand until the node reports them done.
    copying: dict[str, float] = field(default_factory=dict)  # block -> deadline
    verifying: dict[str, None] = field(default_factory=dict)
    deleting: dict[str, int] = field(default_factory=dict)  # block -> copy
    arriving: dict[str, None] = field(default_factory=dict)  # moves not yet ordered

    def __post_init__(self) -> None:
        self.id = self.registration.node
        self.rack = self.registration.rack
        self.address = wire.Address(self.id, self.registration.url)
        self.free_bytes = self.registration.free_bytes

    @property
    def state(self) -> wire.NodeState:
        if self.drained:
            return "decommissioned"
        if self.dead:
            return "dead"
        if self.suspect:
            return "suspect"
        return "decommissioning" if self.draining else "live"

    def has_room(self, size_bytes: int) -> bool:
        return not self.draining and self.free_bytes >= size_bytes

    def status(self) -> wire.NodeStatus:
        given = self.registration
        return wire.NodeStatus(
            self.id,
            given.url,
            self.rack,
            self.state,
            given.pid,
            given.directory,
            len(self.replicas),
            self.used_bytes,
            self.free_bytes,
        )
