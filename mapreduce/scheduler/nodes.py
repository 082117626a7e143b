"""The nodes that take work, the slots that they share by host, and which of them to avoid."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import IntEnum

STRIKES_TO_SHUN = 3
SHUN_S = 60.0


class Standing(IntEnum):
    """Work goes only to the nodes in the best standing that any node has."""

    GOOD = 0
    SHUNNED = 1
    SUSPECT = 2


@dataclass(eq=False, slots=True)
class Host:
    name: str
    slots: int = 0
    busy: int = 0
    nodes: list["Node"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Node:
    id: str
    host: Host
    rack: str
    suspect: bool = False
    standing: Standing = Standing.GOOD
    strikes: int = 0
    last_launch: int = 0
    running: dict[str, None] = field(default_factory=dict)  # attempt ids, in order


def least_used(nodes: Iterable[Node], reuse: bool = False) -> Node | None:
    """Taking turns keeps each node's share of the work small, and with it the cost of a death.

    With `reuse`, an idle node that worked last wins instead, since its worker is warm.
    """
    sign = -1 if reuse else 1
    return min(nodes, key=lambda node: (len(node.running), sign * node.last_launch), default=None)


class Nodes:
    """No lookup here scans the cluster: hosts with a free slot are kept in an index."""

    def __init__(self) -> None:
        self.by_id: dict[str, Node] = {}
        self.slots = 0
        self.launches = 0
        self._hosts: dict[str, Host] = {}
        # By rack, and under None for all racks. The host that has waited longest comes first.
        self._open: defaultdict[str | None, OrderedDict[Host, None]] = defaultdict(OrderedDict)
        self._opened: dict[Host, None] = {}
        self._standings: Counter[Standing] = Counter()
        self._best = Standing.GOOD
        self._shunned_until: OrderedDict[Node, float] = OrderedDict()

    def add(self, id: str, host_name: str, rack: str, slots: int) -> None:
        host = self._hosts.setdefault(host_name, Host(host_name))
        self.slots += slots - host.slots
        host.slots = slots
        node = self.by_id[id] = Node(id, host, rack)
        host.nodes.append(node)
        self._standings[node.standing] += 1
        self._reconsider(host)

    def remove(self, node: Node) -> None:
        host = node.host
        del self.by_id[node.id]
        host.nodes.remove(node)
        self._open[node.rack].pop(host, None)
        self._shunned_until.pop(node, None)
        self._standings[node.standing] -= 1
        if not host.nodes:
            self.slots -= self._hosts.pop(host.name).slots
        self._reconsider(host)

    def occupy(self, node: Node, attempt_id: str) -> None:
        self.launches += 1
        node.last_launch = self.launches
        node.running[attempt_id] = None
        node.host.busy += 1
        self._index(node.host)

    def vacate(self, node: Node, attempt_id: str) -> None:
        del node.running[attempt_id]
        node.host.busy -= 1
        self._index(node.host)

    def set_suspect(self, node: Node, suspect: bool) -> None:
        node.suspect = suspect
        self._judge(node)

    def strike(self, node_id: str, now: float, strikes: int = 1) -> None:
        """Hold a failure against a node. A success there clears its strikes."""
        if node := self.by_id.get(node_id):
            node.strikes += strikes
            if node.strikes >= STRIKES_TO_SHUN:
                self._shunned_until.pop(node, None)
                self._shunned_until[node] = now + SHUN_S
                self._judge(node)

    def pardon(self, now: float) -> None:
        while self._shunned_until and next(iter(self._shunned_until.values())) <= now:
            self._judge(self._shunned_until.popitem(last=False)[0])

    @property
    def has_room(self) -> bool:
        return bool(self._open[None])

    def usable(self, ids: Iterable[str]) -> list[Node]:
        found = (self.by_id.get(id) for id in ids)
        return [node for node in found if node and node.standing == self._best]

    def all_usable_among(self, ids: Collection[str]) -> bool:
        return len(self.usable(ids)) == self._standings[self._best]

    def ready(self, nodes: Iterable[Node]) -> list[Node]:
        """Those that could start an attempt now."""
        return [n for n in nodes if n.standing == self._best and n.host.busy < n.host.slots]

    def ready_somewhere(self, rack: str | None = None, avoid: Collection[str] = ()) -> list[Node]:
        """The ready nodes of one host."""
        for host in self._open[rack]:
            nodes = [n for n in host.nodes if rack in (None, n.rack) and n.id not in avoid]
            if ready := self.ready(nodes):
                return ready
        return []

    def take_opened(self) -> list[Host]:
        """The hosts that may have gained room for work since the last call."""
        opened, self._opened = self._opened, {}
        return list(opened)

    def _judge(self, node: Node) -> None:
        self._standings[node.standing] -= 1
        if node.suspect:
            node.standing = Standing.SUSPECT
        else:
            node.standing = Standing.SHUNNED if node in self._shunned_until else Standing.GOOD
        self._standings[node.standing] += 1
        self._reconsider(node.host)

    def _reconsider(self, host: Host) -> None:
        self._index(host)
        best = min(+self._standings, default=Standing.GOOD)
        if best != self._best:
            self._best = best
            for other in self._hosts.values():
                self._index(other)

    def _index(self, host: Host) -> None:
        for rack in [None, *(node.rack for node in host.nodes)]:
            self._open[rack].pop(host, None)
        for node in self.ready(host.nodes):
            self._open[None][host] = self._open[node.rack][host] = self._opened[host] = None
