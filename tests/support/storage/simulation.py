"""The real block manager among simulated DataNodes. One seed decides everything that happens.

`python -m tests.support.storage.simulation SEED` replays a seed and prints its trace hash.
"""

import sys
from contextlib import suppress
from unittest import mock

from datanode import dialogue, ledger
from dfs import wire
from dfs.errors import InvalidError, NotFoundError, StorageError
from tests.support.storage.world import World

STORM_S, CALM_S = 50, 200
SITUATIONS = {
    "a copy meets a full disk",
    "a delayed delete order is refused",
    "a deleted block is reclaimed",
    "a good copy replaces a corrupt one",
    "a killed node is missed",
    "a message is doubled",
    "a message is lost",
    "a node is decommissioned",
    "a peer is unreachable",
    "a replica is moved",
    "a silent node is given up",
    "a surplus replica is trimmed",
    "a wiped node joins",
    "a write finds too few nodes",
    "an old report arrives after a newer write",
    "an unknown block is reported",
    "an upload is abandoned",
    "every replica is lost",
    "most nodes die at once",
    "rot is found",
    "safe mode holds orders back",
    "the NameNode wakes from a pause",
    "the source of a repair is corrupt",
}


def simulate(seed):
    """Returns the trace hash and the situations reached. Raises if a promise is broken."""
    world = Simulation(seed)
    try:
        # Small pages, so that reports and other messages interleave.
        with (
            mock.patch.object(ledger, "PAGE_REPLICAS", 4),
            mock.patch.object(dialogue, "PAGE_REPLICAS", 4),
        ):
            world.run()
    except Exception as error:
        error.add_note(f"seed {seed}, at {world.now:.2f} s")
        raise
    return world.trace.hexdigest(), world.reached


class Simulation(World):
    """What users and faults do to the world, and then the calm in which it must heal."""

    def run(self):
        rng = self.rng
        self.start_namenode()
        self.tick()
        for machine in self.machines.values():
            machine.start()
        self.run_until(1)
        mix = [self.write] * 3 + rng.sample(self.actions(), rng.randint(2, 10))
        for action in [self.write] * 5:
            self.after(rng.random(), action)
        for _ in range(rng.randint(10, 50)):
            self.after(rng.uniform(0, STORM_S), rng.choice(mix))
        self.run_until(STORM_S + 1)
        self.loss = self.slowness = 0
        self.run_until(max(self.now, self.calm_at))
        while True:
            for machine in self.machines.values():
                machine.scrub()
            self.run_until(self.now + 3)
            if not (wrong := self.model.unhealed()):
                return
            assert self.now < STORM_S + CALM_S, f"faults have stopped, but {wrong}"

    def actions(self):
        return [
            *(self.delete, self.set_replication, self.decommission, self.balance, self.report),
            *(self.kill, self.kill_most, self.wipe, self.rot, self.rot, self.lose_file, self.scrub),
            *(self.stray, self.kill_namenode, self.pause_namenode),
            *(lambda s=s: self.afflict(s) for s in ("paused", "cut_off", "peerless", "full")),
        ]

    def until(self, longest_s, recover):
        delay_s = self.rng.uniform(0.1, longest_s)
        self.calm_at = max(self.calm_at, self.now + delay_s)
        self.after(delay_s, recover)

    def any_machine(self):
        return self.rng.choice(list(self.machines.values()))

    def write(self):
        if not self.is_writable:
            return None
        wanted = self.rng.choice([1, 2, 2, 3, 3, 3, 4])
        block = wire.Block(self.new_id(), self.rng.choice([1000, 10**6, 10**6]), 0)
        try:
            addresses = self.manager.place(wire.Allocate(block.id, 1, block.size_bytes, wanted))
        except StorageError:
            return self.reach("a write finds too few nodes")
        assert len(set(addresses)) == len(addresses), "a node was picked twice"
        able = [m for a in addresses if (m := self.machines[a.id]).serves and not m.full]
        stored = wire.StoredBlock(block, [each.store(block.id) for each in able[:wanted]])
        abandoned = len(stored.receipts) < min(2, wanted) or self.rng.random() < 0.1

        def finish():
            if not self.is_writable:
                return self.until(2, finish)
            self.manager.end_upload(block.id)
            if abandoned:
                self.reach("an upload is abandoned")
                return self.drop(block.id)
            self.model.published(stored)
            return self.publish(stored, wanted)

        return self.until(self.rng.choice([0.1, 3]), finish)

    def publish(self, stored, wanted):
        self.model.blocks[stored.block.id] = stored.block
        self.model.wanted[stored.block.id] = wanted
        self.manager.publish(stored, wanted)
        self.manager.settle(self.clock.now)
        self.judge()

    def drop(self, block_id):
        self.model.wanted.pop(block_id, None)
        self.model.tombstones.add(block_id)
        self.manager.blocks.drop_block(block_id)
        self.manager.settle(self.clock.now)
        self.judge()

    def delete(self):
        if self.is_writable and self.model.wanted:
            self.drop(self.rng.choice(list(self.model.wanted)))

    def set_replication(self):
        if self.is_writable and self.model.wanted:
            block = self.model.blocks[self.rng.choice(list(self.model.wanted))]
            self.publish(wire.StoredBlock(block, []), self.rng.randint(1, 4))

    def decommission(self):
        name = self.any_machine().name
        if self.is_writable:
            with suppress(InvalidError, NotFoundError):
                self.manager.decommission(name, cancel=name in self.draining)
                self.draining ^= {name}

    def balance(self):
        if self.is_writable:
            self.manager.care.balance(0.1)
            if self.manager.care.leaving:
                self.reach("a replica is moved")

    def report(self):
        for machine in self.machines.values():
            if machine.dialogue:
                machine.dialogue.report_due = True

    def scrub(self):
        if (machine := self.any_machine()).serves:
            machine.scrub()

    def kill(self, machine=None):
        machine = machine or self.any_machine()
        if machine.incarnation:
            machine.incarnation = None
            self.until(self.rng.choice([1, 10, 30]), machine.start)

    def kill_most(self):
        for machine in self.rng.sample(list(self.machines.values()), len(self.machines) // 2 + 1):
            self.kill(machine)

    def wipe(self):
        machine = self.any_machine()
        self.kill(machine)
        machine.disk, machine.storage_id = {}, self.new_id()
        self.model.strays = [each for each in self.model.strays if each[0] is not machine]
        self.reach("a wiped node joins")

    def good_replica(self):
        machine = self.any_machine()
        good = [
            b for b, state in machine.disk.items() if state == "good" and b in self.model.wanted
        ]
        return machine, self.rng.choice(good or [None])

    def rot(self):
        machine, block_id = self.good_replica()
        if block_id:
            machine.disk[block_id] = "rotten"

    def lose_file(self):
        machine, block_id = self.good_replica()
        machine.disk.pop(block_id, None)

    def stray(self):
        if (machine := self.any_machine()).serves:
            self.model.strays.append((machine, block_id := self.new_id()))
            machine.store(block_id)
            self.reach("an unknown block is reported")

    def afflict(self, state):
        machine = self.any_machine()
        setattr(machine, state, True)
        self.until(25, lambda: setattr(machine, state, False))

    def kill_namenode(self):
        if self.manager:
            self.manager = None
            self.until(5, self.start_namenode)

    def pause_namenode(self):
        if self.is_awake:
            self.asleep_until = self.now + self.rng.uniform(1, 30)
            self.calm_at = max(self.calm_at, self.asleep_until)


if __name__ == "__main__":
    print(simulate(int(sys.argv[1]))[0])
