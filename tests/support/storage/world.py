"""A NameNode, its DataNodes and the network between them, in simulated time."""

import hashlib
import heapq
import itertools
import random
from unittest import mock

from dfs.clock import TICK_S, ObservedClock
from dfs.heartbeat import Register
from dfs.settings import Settings
from namenode.blocks.manager import BlockManager
from tests.support.storage.machine import Machine
from tests.support.storage.model import Model


class World:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.settings, self.now = Settings(), 0.0
        self.trace, self.reached = hashlib.sha256(), set()
        self.reach = self.reached.add
        self._agenda, self._order = [], itertools.count()
        self.loss, self.slowness = rng.choice([0, 0.02, 0.2]), rng.choice([0, 0.05, 0.3])
        racks = rng.randint(1, 3)
        names = [f"dn{n + 1}" for n in range(rng.randint(1, 7))]
        self.machines = {name: Machine(self, name, f"r{rng.randrange(racks)}") for name in names}
        self.model = Model(self)
        self.saved, self.draining = {}, set()  # with the model's blocks, the durable metadata
        self.manager, self.asleep_until = None, 0
        self.calm_at = 0  # when the last fault ends

    def new_id(self):
        return f"{self.rng.getrandbits(128):032x}"

    def after(self, delay_s, work):
        heapq.heappush(self._agenda, (self.now + delay_s, next(self._order), work))

    def work_s(self):
        return self.rng.uniform(0, 25 if self.rng.random() < self.slowness else 0.2)

    def run_until(self, end_s):
        while self._agenda[0][0] <= end_s:
            self.now, _, work = heapq.heappop(self._agenda)
            work()
        self.now = end_s

    # The NameNode

    @property
    def is_awake(self):
        return self.manager and self.now >= self.asleep_until

    @property
    def is_writable(self):
        return self.is_awake and not self.manager.safe_mode

    def start_namenode(self):
        self.manager = manager = BlockManager(self.settings, random.Random(self.rng.random()))
        with mock.patch("time.monotonic", lambda: self.now):
            self.clock, self.asleep_until = ObservedClock(), 0
        for name, (registration, alive) in self.saved.items():
            manager.remember(registration, draining=name in self.draining, awaited=alive)
        for block_id, wanted in self.model.wanted.items():
            manager.blocks.add_block(self.model.blocks[block_id], wanted)
        manager.blocks.tombstones.update(self.model.tombstones)
        self.model.restart({name for name, (_, alive) in self.saved.items() if alive})

    def tick(self):
        self.after(TICK_S, self.tick)
        if not self.is_awake:
            return
        self.model.awake_s += TICK_S
        if self.asleep_until:
            self.asleep_until = 0
            self.model.awake_s += TICK_S
            self.reach("the NameNode wakes from a pause")
        for node in self.manager.tick(self.clock.tick(self.now)):
            machine = self.machines[node.id]
            if machine.incarnation != node.registration.incarnation and not machine.cut_off:
                self.manager.liveness.refuse(node)
        for event in self.manager.events:
            if event.kind == "dead":
                self.model.judge_death(event.node)
        self.judge()

    def judge(self):
        for event in self.manager.events:
            self.trace.update(f"{self.now} {event.kind} {event.node.id} {event.block_id}".encode())
            if event.kind in ("joined", "dead"):
                self.saved[event.node.id] = event.node.registration, event.kind == "joined"
            elif event.kind == "decommissioned":
                self.reach("a node is decommissioned")
        self.manager.events.clear()
        self.model.judge_deletions()

    def send(self, machine, message, on_reply):
        rng = self.rng
        if rng.random() < self.loss:
            self.reach("a message is doubled")
            self.after(rng.uniform(0, 8), lambda: self.deliver(machine, message, lambda _: None))
        if machine.cut_off or rng.random() < self.loss:
            self.reach("a message is lost")
            return self.after(rng.uniform(0, 2), lambda: on_reply(None))
        delay_s = rng.uniform(0, 1.5 if rng.random() < self.slowness else 0.01)
        return self.after(delay_s, lambda: self.deliver(machine, message, on_reply))

    def deliver(self, machine, message, on_reply):
        manager, reply = self.manager, None
        if manager and self.asleep_until:  # the clock's thread may well wake first
            wait_s = max(self.asleep_until - self.now, 0) + 0.5
            return self.after(wait_s, lambda: self.deliver(machine, message, on_reply))
        if manager and isinstance(message, Register):
            twins = [node.registration.incarnation for node in manager.twins(message)]
            if message.incarnation == machine.incarnation or machine.incarnation not in twins:
                reply = self.new_id()
                manager.register(message, reply, self.clock.now)
                self.model.registered(machine.name)
                self.judge()
        elif manager:
            reply = manager.heartbeat(message, self.clock.now)
            self.model.judge_heartbeat(machine, message, reply)
            self.judge()
            if reply.copy or reply.verify or reply.delete:
                self.trace.update(f"{self.now} {reply}".encode())
        return on_reply(None if self.rng.random() < self.loss else reply)
