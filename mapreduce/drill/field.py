"""Where a drill happens: a cluster on which the job is always running, for faults to hit."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from dfs import LocalCluster
from dfs.errors import DfsError
from mapreduce.drill.narration import Narrator
from mapreduce.history import JobHistory
from mapreduce.runners.handle import JobError, JobHandle

T = TypeVar("T")
POLL_S = 0.1
PATIENCE_S = 120


def wait_for(condition: Callable[[], T | None], what: str, poll_s: float = POLL_S) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise DfsError(f"Gave up waiting for {what} after {PATIENCE_S} s.")
        time.sleep(poll_s)
    return value


class Field:
    """`slowdown` stretches every task, so that even a small job lasts long enough to be hit."""

    def __init__(
        self,
        cluster: LocalCluster,
        submit: Callable[[], JobHandle],
        narrator: Narrator,
        rng: random.Random,
        slowdown: float,
    ) -> None:
        self.cluster, self.narrator, self.rng, self.slowdown = cluster, narrator, rng, slowdown
        self.runs = 0  # that have succeeded
        self.unchecked: list[JobHandle] = []
        self._submit = submit
        for node in cluster.datanodes:
            cluster.slow(node, slowdown)
        self.job = submit()

    def look(self) -> JobHistory:
        """Narrate what is new, and start the job again if it has finished."""
        while (history := self._follow()).status.state != "running":
            self.job = self._submit()
        return history

    def finish(self) -> None:
        while self._follow().status.state == "running":
            self.job.status(POLL_S)

    def watch(self, duration_s: float) -> None:
        end = time.monotonic() + duration_s
        self.wait_for(lambda: time.monotonic() > end, "time to pass")

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        wait_for(lambda: self.look() and condition(), what)

    def find(self, targets: Callable[[JobHistory], list[T]]) -> T | None:
        """One of the targets once there are any, or None if a whole run offers none."""
        last_run = self.runs + 2
        while not (found := targets(self.look())):
            if self.runs >= last_run:
                return None
            time.sleep(POLL_S)
        return found[int(self.rng.random() * len(found))]

    def busy_node(self) -> str:
        node = self.find(lambda job: [each.node for each in job.attempts if each.ended_s is None])
        return node or self.cluster.datanodes[0]

    def state_of(self, node: str) -> str:
        return next(
            each.state for each in self.cluster.client.status().datanodes if each.id == node
        )

    def _follow(self) -> JobHistory:
        history = self.job.history()
        self.narrator.follow(history)
        if history.status.state == "succeeded":
            self.runs += 1
            self.unchecked.append(self.job)
        elif history.status.state != "running":
            raise JobError(history.status)
        return history
