"""A simulated DataNode: the real ledger and dialogue, over a disk that is a dict."""

from datanode.dialogue import Dialogue
from datanode.ledger import Ledger
from dfs import wire
from dfs.heartbeat import Register

FREE_BYTES = 10**9


class Machine:
    def __init__(self, world, name, rack):
        self.world, self.name, self.rack = world, name, rack
        self.storage_id = world.new_id()
        self.disk = {}  # block -> "good", "rotten" (nobody knows yet) or "quarantined"
        self.incarnation = None  # None while no process runs
        self.paused = self.cut_off = self.peerless = self.full = False

    def start(self):
        self.incarnation, self.ledger, self.dialogue = self.world.new_id(), Ledger(), None
        self.under_way = set()
        for block_id, state in self.disk.items():
            self.ledger.add({block_id: 1}, corrupt=state == "quarantined")
        self.later(0, self.beat)

    def later(self, delay_s, work):
        """Work of this process: it waits out a pause, and dies with the process."""
        incarnation = self.incarnation

        def run():
            if self.incarnation == incarnation:
                self.later(0.5, work) if self.paused else work()

        self.world.after(delay_s, run)

    @property
    def serves(self):
        return bool(self.incarnation) and not self.paused

    def store(self, block_id):
        self.disk[block_id] = "good"
        return wire.Receipt(self.name, self.incarnation, self.ledger.add({block_id: 1}))

    def verify(self, block_id):
        if not self.ledger.has_good(block_id):
            return False
        if block_id not in self.disk:
            self.ledger.remove(block_id)
        elif self.disk[block_id] == "rotten":
            self.disk[block_id] = "quarantined"
            self.ledger.mark_corrupt(self.ledger.get(block_id))
            self.world.reach("rot is found")
        return self.ledger.has_good(block_id)

    def scrub(self):
        for block_id in self.ledger.block_ids():
            self.verify(block_id)

    def beat(self):
        free_bytes = 0 if self.full else FREE_BYTES
        if self.dialogue:
            message = self.dialogue.next_heartbeat(free_bytes)
        else:
            identity = self.name, self.storage_id, self.incarnation
            message = Register(*identity, None, 0, self.name, self.rack, "h", 1, 1, "", free_bytes)
        incarnation = self.incarnation

        def on_reply(reply):
            if self.incarnation == incarnation:
                self.later(0, lambda: self.hear(message, reply))

        self.world.send(self, message, on_reply)

    def hear(self, message, reply):
        if reply is None:
            pass
        elif isinstance(message, Register):
            self.dialogue = Dialogue(self.name, reply, self.ledger)
        elif reply.session != self.dialogue.session:
            self.dialogue = None
        else:
            self.dialogue.hear(message, reply)
            self.obey(reply)
        hurry = reply is not None and (not self.dialogue or self.dialogue.has_more)
        self.later(0.01 if hurry else 0.5, self.beat)

    def obey(self, orders):
        busy = self.under_way | self.ledger.unreported()
        work = [(each.block.id, self.copy, each) for each in orders.copy]
        work += [(each.id, self.check, each) for each in orders.verify]
        work += [(each.block_id, self.delete, each) for each in orders.delete]
        for block_id, carry_out, order in work:
            if block_id not in busy:
                self.under_way.add(block_id)

                def run(block_id=block_id, carry_out=carry_out, order=order):
                    carry_out(order, orders.session)
                    self.under_way.discard(block_id)

                self.later(self.world.work_s(), run)

    def copy(self, located, _):
        block_id = located.block.id
        for address in located.datanodes:
            source = self.world.machines[address.id]
            if self.peerless or source.peerless:
                self.world.reach("a peer is unreachable")
            elif self.full:
                self.world.reach("a copy meets a full disk")
            elif source.serves and source.ledger.has_good(block_id):
                if source.verify(block_id):
                    if self.disk.get(block_id) == "quarantined":
                        self.world.reach("a good copy replaces a corrupt one")
                    self.store(block_id)
                    return
                self.world.reach("the source of a repair is corrupt")
        self.ledger.note("failed", block_id)

    def check(self, block, _):
        is_good = self.verify(block.id)
        if is_good:
            self.world.model.verified(self, block.id)
        self.ledger.note("verified" if is_good else "failed", block.id)

    def delete(self, order, session):
        held = self.ledger.get(order.block_id)
        if self.ledger.withdraw(order, session):
            self.world.model.deleted(self, held)
            self.disk.pop(order.block_id, None)
        else:
            self.world.reach("a delayed delete order is refused")
