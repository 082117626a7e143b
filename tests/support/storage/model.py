"""What the block manager may do, judged from what really happened in the simulation."""

from dfs.heartbeat import Heartbeat

FRESH_S = 60 + 15  # a check counts for a minute, and its news can be held up until a node's death


class Model:
    def __init__(self, world):
        self.world, self.timing = world, world.settings.timing
        self.blocks, self.wanted = {}, {}  # of published blocks
        self.tombstones = set()
        self.strays = []  # (machine, block) that the metadata never knew
        self.awake_s = 0  # the most that the NameNode can have seen pass
        self._verified_at = {}  # (incarnation, block, copy) -> awake_s
        self.restart(awaited=set())

    def restart(self, awaited):
        self._started_s, self._awaited = self.awake_s, set(awaited)
        self._ordered = set()  # (session, block, copy)
        self._heard_at = {}
        self._promised = {}  # node -> {block: copy} that a writer's receipt told of
        self._deaths, self._quiet_until = {}, 0
        self._copying = {}

    # Facts

    def verified(self, machine, block_id):
        copy = machine.ledger.get(block_id).copy
        self._verified_at[machine.incarnation, block_id, copy] = self.awake_s

    def deleted(self, machine, held):
        if held:
            self._verified_at.pop((machine.incarnation, held.block_id, held.copy), None)

    def published(self, stored):
        for receipt in stored.receipts:
            node = self.world.manager.nodes.get(receipt.node)
            if node and not node.dead and node.registration.incarnation == receipt.incarnation:
                self._promised.setdefault(node, {})[stored.block.id] = receipt.sequence

    def registered(self, name):
        self._heard_at[name] = self.awake_s
        self._deaths.pop(name, None)
        self._quiet_until = 0

    # Judgements

    def judge_heartbeat(self, machine, beat: Heartbeat, orders):
        if orders.session is None:
            return
        manager = self.world.manager
        node = manager.nodes[beat.node]
        assert beat.session == node.session, "a superseded session was heard"
        self._heard_at[node.id] = self.awake_s
        if not orders.needs_report:
            self._awaited.discard(node.id)
        self.judge_deletions()
        if self._in_safe_mode():
            self.world.reach("safe mode holds orders back")
            assert not (orders.copy or orders.delete), "an order was given in safe mode"
        slots = sum(1 if each.block.size_bytes > 1000 else 1 / 64 for each in orders.copy)
        assert slots <= self.world.settings.copies_per_node, "too many copies at once"
        for order in orders.delete:
            assert (node.session, order.block_id, order.copy) in self._ordered
        before, self._copying[node] = self._copying.get(node, ()), set(node.copying)
        for located in orders.copy:
            is_repair = located.block.id not in {*before, *manager.care.leaving}
            if is_repair and self.awake_s < self._quiet_until:
                assert len(located.datanodes) <= 1, "a storm of copies followed a mass failure"
        if machine.incarnation == node.registration.incarnation:
            self._judge_block_map(machine, beat, node)

    def _judge_block_map(self, machine, beat, node):
        for block_id, copy in self._promised.get(node, {}).items():
            if (held := machine.ledger.get(block_id)) and held.copy == copy:
                assert block_id in node.replicas, "an old report undid a newer write"
                if beat.report and beat.report.sequence < copy:
                    self.world.reach("an old report arrives after a newer write")
        if node.applied is not None and not machine.ledger.changes():
            held = list(map(machine.ledger.get, machine.ledger.block_ids()))
            assert node.replicas == {each.block_id: each.copy for each in held}
            assert node.corrupt == {each.block_id for each in held if each.corrupt}

    def judge_death(self, node):
        machine = self.world.machines[node.id]
        is_running = machine.incarnation == node.registration.incarnation
        silent_s = self.awake_s - self._heard_at.get(node.id, self._started_s)
        limit_s = self.timing.dead_silent_s if is_running else self.timing.dead_refused_s
        assert silent_s >= limit_s, f"{node.id} was called dead after {silent_s} s of silence"
        self.world.reach("a silent node is given up" if is_running else "a killed node is missed")
        self._deaths[node.id] = self.awake_s
        recent = [at for at in self._deaths.values() if self.awake_s - at < 9]
        if len(recent) > max(1, sum(not n.dead for n in self.world.manager.nodes.values())):
            self.world.reach("most nodes die at once")
            self._quiet_until = self.awake_s + 55

    def judge_deletions(self):
        """Each decision to delete is judged as it is made."""
        nodes = [node for node in self.world.manager.nodes.values() if not node.dead]
        new = [
            (node, block_id, copy)
            for node in nodes
            for block_id, copy in node.deleting.items()
            if (node.session, block_id, copy) not in self._ordered
        ]
        self._ordered.update((node.session, block_id, copy) for node, block_id, copy in new)
        for node, block_id, _ in new:
            assert not self._in_safe_mode(), "a deletion was ordered in safe mode"
            if block_id in self.tombstones:
                self.world.reach("a deleted block is reclaimed")
                continue
            assert block_id in self.wanted, "an unknown block was ordered deleted"
            keepers = [each for each in nodes if each is not node and self._keeps(each, block_id)]
            assert len(keepers) >= self.wanted[block_id], (
                "a replica was ordered deleted without a full set of verified others"
            )
            listed = self.world.manager.care.locate(self.blocks[block_id]).datanodes
            assert node.address not in listed, "a replica that was ordered deleted still counts"
            self.world.reach("a surplus replica is trimmed")

    def _keeps(self, node, block_id):
        copy = node.replicas.get(block_id)
        at = self._verified_at.get((node.registration.incarnation, block_id, copy))
        is_fresh = at is not None and self.awake_s - at <= FRESH_S
        return is_fresh and (node.session, block_id, copy) not in self._ordered

    def _in_safe_mode(self):
        return self._awaited and self.awake_s - self._started_s < self.timing.safe_mode_s

    def unhealed(self):
        """What is still wrong, now that faults have stopped, or None."""
        world, manager = self.world, self.world.manager
        machines = list(world.machines.values())
        staying = [each for each in machines if each.name not in world.draining]
        for machine, block_id in self.strays:
            assert block_id in machine.disk, "an unknown block is gone"
        if any(node.dead or node.applied is None for node in manager.nodes.values()):
            return "a node has not rejoined"
        if any(not self.tombstones.isdisjoint(each.disk) for each in machines):
            return "a deleted block is still on a disk"
        can_drain = True
        for block_id, wanted in self.wanted.items():
            if not any(each.disk.get(block_id) == "good" for each in machines):
                if block_id not in manager.care.missing:
                    return f"{block_id} is lost, and not reported missing"
                world.reach("every replica is lost")
                continue
            held = [each for each in staying if block_id in each.disk]
            target = min(wanted, len(staying))
            can_drain &= wanted == target
            if [each.disk[block_id] for each in held] != ["good"] * target:
                return f"{block_id} wants {target}: {[(m.name, m.disk[block_id]) for m in held]}"
            if len({each.rack for each in held}) < min(2, target, len({m.rack for m in staying})):
                return f"{block_id} is in one rack"
        if can_drain and not all(manager.nodes[name].drained for name in world.draining):
            return "a node has not drained"
        return "moves are pending" if manager.care.leaving else None
