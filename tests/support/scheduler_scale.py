"""Drive the real scheduler through one job on a cluster of any size, in simulated time."""

import heapq
import random
from itertools import count
from math import ceil, inf

from mapreduce import protocol as p
from mapreduce.scheduler import events as e
from mapreduce.scheduler.core import Scheduler
from tests.support.scheduler_model import SHAPES

NODES_PER_RACK = 20
REPORT_S = 0.5


class TimedCluster:
    """Every task takes `task_s(node, assignment)` seconds. Each split is on three random nodes.

    `handle` is the only way into the scheduler: override it to measure what an event costs.
    """

    def __init__(self, nodes, maps, reducers=2, slots=2, one_host=False, task_s=lambda *_: 1.0):
        rng = random.Random(0)
        self.scheduler = Scheduler()
        self.now = 0.0
        self.history = None
        self._task_s = task_s
        self._agenda, self._order = [], count()
        self._deaths = {}
        ids = [f"dn{n + 1}" for n in range(nodes)]
        for n, id in enumerate(ids):
            self.at(0, e.NodeUp(id, "host" if one_host else id, slots, f"r{n // NODES_PER_RACK}"))
        piece = p.Slice(p.InputFile("in", 1000, 0), 0, 1000)
        splits = [p.Split([piece], rng.sample(ids, min(3, nodes))) for _ in range(maps)]
        spec = p.JobSpec("job", [], "out", SHAPES["classic"][0])
        self.at(0, e.Submit("job", spec, p.Plan(splits, reducers), 0))
        self.at(0, e.Tick())

    def handle(self, event):
        return self.scheduler.handle(event, self.now)

    def at(self, time_s, event):
        heapq.heappush(self._agenda, (time_s, next(self._order), event))

    def kill(self, node, at_s, suspect_s=2.0, dead_s=3.0):
        self._deaths[node] = at_s
        self.at(at_s + suspect_s, e.NodeSuspected(node))
        self.at(at_s + dead_s, e.NodeDown(node))

    def run(self):
        """Returns the job's history."""
        while self.history is None:
            self.now, _, event = heapq.heappop(self._agenda)
            if isinstance(event, e.Tick):
                self.at(self.now + e.TICK_S, event)
            for action in self.handle(event):
                match action:
                    case e.Launch(node, order):
                        self._perform(node, order, self._task_s(node, order))
                    case e.Commit():
                        self.at(self.now, e.Committed("job"))
                    case e.End():
                        self.history = action.history
        return self.history

    def _perform(self, node, order, duration_s):
        outcome = p.Succeeded(p.TaskResult({}), [p.Extent(0, 1, 0)] * order.partitions)
        for read in order.reads if self._deaths else []:
            if self._deaths.get(read.node, inf) <= self.now:
                outcome, duration_s = p.FetchFailed(read, "unreachable"), 0.01
        times_s = [report * REPORT_S for report in range(1, ceil(duration_s / REPORT_S))]
        events = {done_s: e.Progress(order.attempt_id, done_s / duration_s) for done_s in times_s}
        events[duration_s] = e.Finished(order.attempt_id, outcome)
        for after_s, event in events.items():
            if self.now + after_s < self._deaths.get(node, inf):
                self.at(self.now + after_s, event)
