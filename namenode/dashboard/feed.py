"""The feed of deaths, repairs and corruption.

One death can cause thousands of repairs. They are told as one story, so the death stays in view.
"""

import itertools
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from dfs.overview import Story, Tone
from dfs.terminal import plural
from namenode.blocks.manager import Event

MAX_STORIES = 50
RUN_GAP_S = 10

WORDING: dict[str, tuple[Tone, str]] = {
    "joined": ("good", "{nodes} joined"),
    "dead": ("bad", "{nodes} was declared dead"),
    "decommissioned": ("off", "{nodes} was decommissioned"),
    "corrupt": ("bad", "Found {replicas} corrupt on {nodes}"),
    "repaired": ("good", "Copied {replicas} to {nodes}"),
    "trimmed": ("off", "Removed {replicas} no longer needed from {nodes}"),
}


@dataclass
class _Run:
    number: int
    kind: str
    of_blocks: bool
    time_ms: int
    last_at: float = 0
    nodes: Counter[str] = field(default_factory=Counter)

    def story(self) -> Story:
        tone, wording = WORDING[self.kind]
        names = sorted(self.nodes, key=lambda node: (len(node), node))
        nodes = ", ".join(names) if len(names) <= 5 else plural(len(names), "DataNode")
        text = wording.format(nodes=nodes, replicas=plural(self.nodes.total(), "replica"))
        return Story(self.number, self.time_ms, tone, text)


class Feed:
    """The caller holds the cluster's lock."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.totals = dict.fromkeys(WORDING, 0)
        self._now = now
        self._runs: deque[_Run] = deque(maxlen=MAX_STORIES)  # newest first
        self._numbers = itertools.count(1)

    def hear(self, event: Event) -> None:
        self.totals[event.kind] += 1
        since_a_node_event = itertools.takewhile(lambda run: run.of_blocks, self._runs)
        run = next((run for run in since_a_node_event if run.kind == event.kind), None)
        if run is None or self._now() - run.last_at > RUN_GAP_S:
            now_ms = time.time_ns() // 1_000_000
            run = _Run(next(self._numbers), event.kind, event.block_id is not None, now_ms)
            self._runs.appendleft(run)
        run.nodes[event.node.id] += 1
        run.last_at = self._now()

    def stories(self) -> list[Story]:
        return [run.story() for run in self._runs]
