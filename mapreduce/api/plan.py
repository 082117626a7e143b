"""Lay a job's steps out as stages. The client and every task derive the same plan.

One step's reducer and the next step's mapper share a stage, so a chain of n steps has n + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from mapreduce import protocol
from mapreduce.api.steps import SETTLING_ROUNDS, Loop, Step

# What a stage's tasks leave behind.
Product = Literal["output", "shuffle", "forward", "sample", "scan"]


@dataclass(frozen=True)
class Work:
    """What each task of a stage does: reduce for one step, then map for those that follow."""

    feed: Literal["splits", "shuffle", "forward"]
    source: int | None = None
    reduces: Step | None = None
    maps: tuple[Step, ...] = ()
    product: Product = "output"
    names: tuple[str, ...] = ()
    scans: int | None = None  # the stage that scanned the input for its format
    samples: int | None = None  # the stage that sampled the keys of the last step in `maps`

    @property
    def stage(self) -> protocol.Stage:
        partitions = {"output": 0, "forward": 1, "sample": 1, "scan": 1}
        return protocol.Stage(
            name=" + ".join(self.names) or ("write" if self.product == "output" else "read"),
            feed=self.feed,
            source=self.source,
            partitions=partitions[self.product]
            if self.product in partitions
            else self.maps[-1].partitions,
            broadcasts=[stage for stage in (self.scans, self.samples) if stage is not None],
        )


@dataclass
class Plan:
    works: list[Work] = field(default_factory=list)
    loops: list[protocol.Loop] = field(default_factory=list)


def plan_stages(steps: Sequence[Step | Loop], needs_scan: bool) -> Plan:
    planner = _Planner(needs_scan, numbered=len(steps) > 1 or isinstance(steps[0], Loop))
    for step in steps:
        if isinstance(step, Loop):
            planner.add_loop(step)
        else:
            planner.add_step(step)
    planner.plan.works.append(planner.open)
    return planner.plan


class _Planner:
    def __init__(self, needs_scan: bool, numbered: bool) -> None:
        self.plan = Plan()
        self.numbered = numbered
        self.steps = 0
        self.open = Work("splits")  # the stage that the next mapper joins
        if needs_scan:
            scans = self.append(Work("splits", product="scan", names=("scan",)))
            self.open = Work("splits", scans=scans)

    def append(self, work: Work) -> int:
        self.plan.works.append(work)
        return len(self.plan.works) - 1

    def forward(self) -> None:
        """End the open stage, and carry its pairs over to a new one."""
        self.open = Work("forward", self.append(replace(self.open, product="forward")))

    def name(self, phase: str) -> str:
        return f"{phase} {self.steps}" if self.numbered else phase

    def add_step(self, step: Step) -> None:
        self.steps += 1
        if self.open.names and (step.needs_counters or step.samples):
            self.forward()
        work = replace(self.open, maps=(*self.open.maps, step))
        if step.samples:
            sampling = replace(work, product="sample", names=(self.name("sample"),))
            work = replace(work, samples=self.append(sampling))
        self.open = replace(work, names=(*work.names, self.name("map")))
        if step.shuffles:
            source = self.append(replace(self.open, product="shuffle"))
            self.open = Work("shuffle", source, reduces=step, names=(self.name("reduce"),))

    def add_loop(self, loop: Loop) -> None:
        if self.open.names or self.open.feed == "splits":
            self.forward()
        first = len(self.plan.works)
        if loop.steps[0].samples:
            self.forward()  # two stages read the round's input, but a loop feeds only its first
        for step in loop.steps:
            self.add_step(step)
        self.forward()
        last = len(self.plan.works) - 1
        rounds, must_settle = loop.max_rounds or SETTLING_ROUNDS, loop.max_rounds is None
        self.plan.loops.append(
            protocol.Loop(first, last, loop.until, loop.at_most, rounds, must_settle)
        )
