"""Replica care: copying what is short, and deleting what is surplus, corrupt or tombstoned.

A replica is deleted only on proof: a committed tombstone, or a full set of other copies that
were just verified. Any other replica stays, even one that is corrupt or unknown.
"""

import itertools
import random
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dfs import wire
from dfs.replica import CHUNK_BYTES
from dfs.settings import Settings
from namenode.blocks import placement
from namenode.blocks.block_map import BlockMap, Entry
from namenode.blocks.nodes import Node

REVIEWS_PER_EVENT = 5000
SCANS_PER_HEARTBEAT = 256
SMALL_BLOCKS_PER_COPY = 64  # they share a request and a sync
VERIFIED_FOR_S = 60
SLOWEST_COPY_BYTES_PER_S = 4_000_000


@dataclass
class Care:
    settings: Settings
    blocks: BlockMap
    rng: random.Random
    targets: list[Node] = field(default_factory=list)  # the live nodes that are not draining
    hold_until: float = 0  # before this, only last copies are repaired

    # Each block that is short of replicas is in one of these.
    last_copies: OrderedDict[str, None] = field(default_factory=OrderedDict)
    short: OrderedDict[str, None] = field(default_factory=OrderedDict)
    parked: dict[str, None] = field(default_factory=dict)  # every target holds it already
    missing: dict[str, None] = field(default_factory=dict)

    leaving: dict[str, tuple[Node, Node]] = field(default_factory=dict)  # moves: from, to
    _copiers: dict[str, list[Node]] = field(default_factory=dict)
    _verified_at: dict[str, dict[tuple[Node, int], float]] = field(default_factory=dict)
    _racks: set[str] = field(default_factory=set)

    def set_targets(self, targets: list[Node]) -> None:
        racks = {node.rack for node in targets}
        if len(self._racks) <= 1 < len(racks):  # blocks can now be spread over racks
            self.blocks.changed.update(dict.fromkeys(self.blocks.entries))
        elif len(racks) <= 1 < len(self._racks):  # those that waited for a rack need not
            self.blocks.changed.update(self.short)
        self.targets, self._racks = targets, racks
        self.blocks.changed.update(self.parked)

    def is_short(self, block_id: str) -> bool:
        queues = (self.last_copies, self.short, self.parked, self.blocks.changed)
        return any(block_id in queue for queue in queues)

    def settle(self, now: float) -> None:
        """Review blocks that changed: only so many, since the caller holds the lock."""
        changed = self.blocks.changed
        for _ in range(min(len(changed), REVIEWS_PER_EVENT)):
            self._review(changed.popitem()[0], now)

    def finish_check(self, node: Node, block_id: str, now: float, *, verified: bool) -> None:
        if block_id not in node.verifying:
            return
        del node.verifying[block_id]
        self.blocks.changed[block_id] = None
        if verified and block_id in node.replicas:
            self._verified_at.setdefault(block_id, {})[node, node.replicas[block_id]] = now

    def finish_copy(self, node: Node, block_id: str) -> bool:
        """The copy is done, failed or given up. False if none was ordered."""
        if node.copying.pop(block_id, None) is None:
            return False
        self._copiers[block_id].remove(node)
        if not self._copiers[block_id]:
            del self._copiers[block_id]
        self.blocks.changed[block_id] = None
        return True

    def withdraw_orders(self, node: Node) -> None:
        for block_id in list(node.copying):
            self.finish_copy(node, block_id)
        self.blocks.changed.update(node.arriving)
        node.arriving.clear()
        node.verifying.clear()

    def balance(self, threshold: float) -> None:
        if self.leaving:
            return
        nodes = [node for node in self.targets if not node.suspect]
        for entry, source, target in placement.plan_moves(nodes, self.blocks.entries, threshold):
            self.leaving[entry.id] = source, target
            target.arriving[entry.id] = None

    def order_copies(self, node: Node, now: float) -> None:
        """Fill the node's free copy slots: fewest copies first, and moves last."""
        for block_id in [block for block, deadline in node.copying.items() if deadline <= now]:
            self.finish_copy(node, block_id)
        free_slots = self.settings.copies_per_node - sum(map(self._slots_for, node.copying))
        for block_id in self._wanted_by(node, now):
            if (free_slots := free_slots - self._slots_for(block_id)) < 0:
                return
            self._start_copy(node, block_id, now)

    def _wanted_by(self, node: Node, now: float) -> Iterator[str]:
        """A block keeps its place at the head of its queue until the next is asked for."""
        for queue in (self.last_copies, self.short)[: 1 if now < self.hold_until else 2]:
            for block_id in list(itertools.islice(queue, SCANS_PER_HEARTBEAT)):
                if self._should_repair(node, self.blocks.entries.get(block_id)):
                    yield block_id
                queue.move_to_end(block_id)
        for block_id in list(itertools.islice(node.arriving, SCANS_PER_HEARTBEAT)):
            if self._can_copy(node, self.blocks.entries.get(block_id)):
                yield block_id
            del node.arriving[block_id]
            self.blocks.changed[block_id] = None

    def _slots_for(self, block_id: str) -> float:
        entry = self.blocks.entries.get(block_id)
        is_small = entry and entry.block and entry.block.size_bytes <= CHUNK_BYTES
        return 1 / SMALL_BLOCKS_PER_COPY if is_small else 1

    def locate(self, block: wire.Block) -> wire.LocatedBlock:
        entry = self.blocks.entries.get(block.id)
        nodes = entry.healthy() if entry else []
        nodes.sort(key=lambda node: node.suspect + self.rng.random())
        return wire.LocatedBlock(block, [node.address for node in nodes])

    def _review(self, block_id: str, now: float) -> None:
        entry = self.blocks.entries.get(block_id)
        queue, is_trimming = None, False
        if entry and block_id in self.blocks.tombstones:
            for node in entry.holders:
                node.deleting[block_id] = node.replicas[block_id]
        elif entry and entry.block:
            queue = self._queue_for(entry)
            is_trimming = queue is None and not self._trim(entry, now)
        for each in (self.last_copies, self.short, self.parked, self.missing):
            if each is queue:
                each[block_id] = None
            else:
                each.pop(block_id, None)
        if not is_trimming:
            self._verified_at.pop(block_id, None)
            if move := self.leaving.get(block_id):
                _, target = move
                if block_id not in target.arriving and block_id not in target.copying:
                    del self.leaving[block_id]

    def _queue_for(self, entry: Entry) -> dict[str, None] | None:
        healthy = entry.healthy()
        staying = [node for node in healthy if not node.draining]
        if len(staying) >= entry.replication:
            return self.short if self._lacks_a_rack(entry, staying) else None
        if not healthy:
            return self.missing
        if len(staying) >= len(self.targets):
            return self.parked
        return self.last_copies if len(healthy) == 1 else self.short

    def _lacks_a_rack(self, entry: Entry, nodes: list[Node]) -> bool:
        """Repair while a rack is away leaves every copy in one rack."""
        if len(self._racks) == 1 or entry.replication == 1:
            return False
        return len({node.rack for node in nodes}) == 1

    def _trim(self, entry: Entry, now: float) -> bool:
        """Take a step towards exactly the wanted replicas. True when none is left to take."""
        present = [n for n in entry.holders if entry.id not in n.deleting and not n.draining]
        if len(present) == entry.replication:
            return True
        source, _ = self.leaving.get(entry.id, (None, None))
        healthy = [node for node in present if entry.id not in node.corrupt]
        keepers = placement.spread(
            healthy, entry.replication, lambda node: (node is source, node.used_bytes)
        )
        if unproven := [node for node in keepers if not self._is_verified(node, entry, now)]:
            for node in unproven:
                node.verifying[entry.id] = None
            return False
        for node in present:
            if node not in keepers:
                node.deleting[entry.id] = node.replicas[entry.id]
        return True

    def _is_verified(self, node: Node, entry: Entry, now: float) -> bool:
        at = self._verified_at.get(entry.id, {}).get((node, node.replicas[entry.id]))
        return at is not None and now - at <= VERIFIED_FOR_S

    def _can_copy(self, node: Node, entry: Entry | None) -> bool:
        """A good copy may replace a corrupt one on the same node."""
        return (
            entry is not None
            and entry.block is not None
            and node.has_room(entry.block.size_bytes)
            and node not in entry.healthy()
            and entry.id not in node.deleting
            and entry.id not in node.copying
        )

    def _should_repair(self, node: Node, entry: Entry | None) -> bool:
        if not entry or not entry.block or not self._can_copy(node, entry):
            return False
        coming = self._copiers.get(entry.id, [])
        expected = [each for each in entry.healthy() if not each.draining] + coming
        if not self._lacks_a_rack(entry, expected):
            return len(expected) < entry.replication
        if node.rack != expected[0].rack:
            return True
        # Leave the last copy to another rack, unless that rack has no room for it.
        elsewhere = (each for each in self.targets if each.rack != node.rack)
        return len(expected) < entry.replication and (
            len(expected) < entry.replication - 1
            or not any(each.has_room(entry.block.size_bytes) for each in elsewhere)
        )

    def _start_copy(self, node: Node, block_id: str, now: float) -> None:
        block = self.blocks.entries[block_id].block
        assert block
        allowed_s = self.settings.timing.copy_stall_s + block.size_bytes / SLOWEST_COPY_BYTES_PER_S
        node.copying[block_id] = now + allowed_s
        self._copiers.setdefault(block_id, []).append(node)
