"""Deciding that a silent DataNode is dead.

A killed process refuses connections, while the kernel still accepts them for a starved one. So
only a refused probe earns a quick verdict, and load causes no false deaths.
"""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dfs.settings import Timing
from namenode.blocks.nodes import Node


@dataclass
class Liveness:
    timing: Timing
    _heard_at: OrderedDict[Node, float] = field(default_factory=OrderedDict)  # oldest first
    _refused: set[Node] = field(default_factory=set)

    def hear(self, node: Node, now: float) -> None:
        self._heard_at[node] = now
        self._heard_at.move_to_end(node)
        self._refused.discard(node)
        node.suspect = False

    def refuse(self, node: Node) -> None:
        """A probe found the node's port closed, or another process behind it."""
        if node.suspect and not node.dead:
            self._refused.add(node)

    def forget(self, node: Node) -> None:
        self._heard_at.pop(node, None)
        self._refused.discard(node)

    def suspects(self, now: float) -> Iterator[Node]:
        for node, heard_at in self._heard_at.items():
            if now - heard_at < self.timing.suspect_s:
                return
            node.suspect = True
            yield node

    def is_dead(self, node: Node, now: float) -> bool:
        refused = node in self._refused
        limit_s = self.timing.dead_refused_s if refused else self.timing.dead_silent_s
        return now - self._heard_at[node] >= limit_s
