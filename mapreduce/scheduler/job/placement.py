"""Which waiting task goes to which free slot: node-local, then rack-local, then anywhere."""

from collections import OrderedDict, defaultdict
from itertools import islice
from typing import NamedTuple

from mapreduce.history import Locality
from mapreduce.scheduler.job.tasks import Task
from mapreduce.scheduler.nodes import Host, Node, Nodes, least_used

# How long a task waits for a node that holds its input before it settles for less.
RACK_WAIT_S = 0.5
REMOTE_WAIT_S = 1.0
RETRIES_CONSIDERED = 8

Line = OrderedDict[Task, None]  # a queue that anyone can leave in constant time


class Choice(NamedTuple):
    task: Task
    node: Node


class _Wait(NamedTuple):
    since: float
    lines: list[Line]


def locality(task: Task, node: Node, nodes: Nodes) -> Locality | None:
    if not (task.split and task.split.nodes):
        return None
    if node.id in task.split.nodes:
        return "node"
    racks = (nodes.by_id[id].rack for id in task.split.nodes if id in nodes.by_id)
    return "rack" if node.rack in racks else "remote"


def place_away(task: Task, nodes: Nodes) -> Choice | None:
    """A retry or a backup: now, as near its input as may be, and not where it went wrong."""
    taken = {attempt.node.id for attempt in task.running}
    avoid = taken.union(task.failed_on)
    if nodes.all_usable_among(avoid):
        avoid = taken
    home = [node for node in nodes.usable(task.home) if node.id not in avoid]
    node = least_used(
        nodes.ready(home)
        or [near for node in home for near in nodes.ready_somewhere(node.rack, avoid)]
        or nodes.ready_somewhere(avoid=avoid)
    )
    return Choice(task, node) if node else None


class TaskQueue:
    """One job's waiting tasks, indexed so that a choice takes constant time."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._waits: dict[Task, _Wait] = {}
        self._retries: Line = Line()
        self._homeless: Line = Line()
        self._housed: Line = Line()
        self._by_node: defaultdict[str, Line] = defaultdict(Line)
        self._by_rack: defaultdict[str, Line] = defaultdict(Line)
        # Hosts that may have both a free slot and a local task.
        self._leads: OrderedDict[Host, None] = OrderedDict()

    def __len__(self) -> int:
        return len(self._waits)

    def add(self, task: Task, now: float) -> None:
        if task in self._waits:
            return
        home = self._nodes.usable(task.home)
        if task.failed_on:
            lines = [self._retries]
        elif home:
            lines = [self._housed]
            for node in home:
                lines += self._by_node[node.id], self._by_rack[node.rack]
                self.offer(node.host)
        else:
            lines = [self._homeless]
        self._waits[task] = _Wait(now, lines)
        for line in lines:
            line[task] = None

    def offer(self, host: Host) -> None:
        self._leads[host] = None

    def pop(self, now: float) -> Choice | None:
        choice = self._retry() or self._local() or self._anywhere() or self._nearby(now)
        if choice:
            for line in self._waits.pop(choice.task).lines:
                line.pop(choice.task, None)
        return choice

    def _retry(self) -> Choice | None:
        for task in islice(self._retries, RETRIES_CONSIDERED):
            if choice := place_away(task, self._nodes):
                return choice
        return None

    def _local(self) -> Choice | None:
        while self._housed and self._leads:
            host = next(iter(self._leads))
            nodes = [node for node in self._nodes.ready(host.nodes) if self._by_node.get(node.id)]
            if node := self._pick(nodes, _first(self._housed)):
                self._leads.move_to_end(host)
                return Choice(_first(self._by_node[node.id]), node)
            del self._leads[host]
        return None

    def _anywhere(self) -> Choice | None:
        if not self._homeless:
            return None
        task = _first(self._homeless)
        node = self._pick(self._nodes.ready_somewhere(), task)
        return Choice(task, node) if node else None

    def _nearby(self, now: float) -> Choice | None:
        if not self._housed:
            return None
        oldest = _first(self._housed)
        waited_s = now - self._waits[oldest].since
        if waited_s < RACK_WAIT_S:
            return None
        for home in self._nodes.usable(oldest.home):
            if node := least_used(self._nodes.ready_somewhere(home.rack)):
                return Choice(oldest, node)
        if node := least_used(self._nodes.ready_somewhere()):
            if in_rack := self._by_rack.get(node.rack):
                return Choice(_first(in_rack), node)
            if waited_s >= REMOTE_WAIT_S:
                return Choice(oldest, node)
        return None

    @staticmethod
    def _pick(nodes: list[Node], task: Task) -> Node | None:
        # A lone task has nothing to be spread from, and starts soonest on a warm worker.
        return least_used(nodes, reuse=len(task.run.tasks) == 1)


def _first(line: Line) -> Task:
    return next(iter(line))
