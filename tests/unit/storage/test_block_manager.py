"""Scripted rules of placement, liveness and repair. The simulation covers their interplay."""

import random
from collections import Counter

import pytest

from dfs import wire
from dfs.heartbeat import Heartbeat, Register, ReportPage
from dfs.settings import Settings
from namenode.blocks.manager import BlockManager

GB = 10**9


class Script:
    def __init__(self, *names):
        self.manager, self.now = BlockManager(Settings(), random.Random(0)), 0
        self.free = {}
        for name in names:
            self.join(name)

    def join(self, name, rack="rack", last=True):
        self.manager.register(registration(name, rack), name, self.now)
        self.beat(name, ReportPage(9, 0, last, []))

    def beat(self, name, page=None):
        beat = Heartbeat(name, name, 0, self.free.get(name, GB), [], page)
        return self.manager.heartbeat(beat, self.now)

    def wait(self, seconds, *alive, refused=True):
        for _ in range(int(seconds * 4)):
            self.now += 0.25
            for name in alive:
                self.manager.liveness.hear(self.manager.nodes[name], self.now)
            for node in self.manager.tick(self.now):
                if refused:
                    self.manager.liveness.refuse(node)

    def add(self, block_id, holders, replication=3):
        receipts = [wire.Receipt(name, name, 10) for name in holders]
        self.manager.publish(wire.StoredBlock(wire.Block(block_id, 1, 0), receipts), replication)

    def copies(self, name):
        return [each.block.id for each in self.beat(name).copy]

    def place(self, count):
        return Counter(self.manager.place(wire.Allocate("", 1, 1, 1))[0].id for _ in range(count))


def registration(name, rack="rack"):
    return Register(name, name, name, None, 0, name, rack, name, 1, 1, "", GB)


def test_blocks_spread_in_proportion_to_free_space():
    script = Script("a", "b", "c", "d")
    script.free = {"a": GB // 2, "b": GB // 4, "c": GB // 4, "d": 0}
    for name in "abcd":
        script.beat(name)
    assert dict(script.place(400)) == pytest.approx({"a": 200, "b": 100, "c": 100}, abs=5)


def test_a_node_that_was_nearly_full_takes_its_share_once_it_has_room():
    script = Script("a", "b", "c")
    script.free["a"] = 10
    script.beat("a")
    script.place(30)
    script.free["a"] = GB
    script.beat("a")
    assert script.place(300)["a"] == pytest.approx(100, abs=5)


@pytest.mark.parametrize(("refused", "dead_at_s"), [(True, 3), (False, 15)])
def test_only_a_refused_probe_earns_a_quick_verdict(refused, dead_at_s):
    script = Script("a")
    script.wait(dead_at_s - 0.25, refused=refused)
    assert script.manager.nodes["a"].state == "suspect"
    script.wait(0.25, refused=refused)
    assert script.manager.nodes["a"].state == "dead"


def test_last_copies_are_repaired_at_once_and_others_after_a_delay():
    script = Script("a", "b", "c", "d")
    script.add("two left", "abc")
    script.add("one left", "ab", replication=2)
    script.wait(3, *"bcd")
    assert script.copies("d") == ["one left"]
    script.wait(2, *"bcd")
    assert script.copies("d") == ["one left", "two left"]


@pytest.mark.parametrize("they_return", [False, True])
def test_after_a_mass_failure_repair_waits_until_the_nodes_return_or_a_minute(they_return):
    script = Script(*"abcdefg")
    script.add("block", "aef")
    script.wait(30, *"efg")
    assert script.copies("g") == []
    for name in "bcd" if they_return else "":
        script.join(name)
    script.wait(2 if they_return else 33, *"efg")
    assert script.copies("g") == ["block"]


def test_blocks_spread_to_a_rack_that_was_away_when_they_were_written():
    script = Script(*"abc")
    script.add("block", "abc")
    script.wait(1, *"abc")
    script.join("d", rack="other")
    assert script.copies("d") == ["block"]


def test_safe_mode_outlasts_a_long_report_and_then_gives_up_on_the_absent():
    script = Script()
    for name in "ab":
        script.manager.remember(registration(name), draining=False, awaited=True)
    script.join("a", last=False)
    script.wait(30, "a")
    assert script.manager.safe_mode
    script.beat("a", ReportPage(9, 1, True, []))
    script.wait(0.25, "a")
    assert not script.manager.safe_mode
    # So that the next start does not wait for it again.
    assert [each.node.id for each in script.manager.events if each.kind == "dead"] == ["b"]
