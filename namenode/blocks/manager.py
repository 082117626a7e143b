"""The block manager: DataNodes' messages and the passing of time in, orders out."""

import itertools
import random
import statistics
from dataclasses import dataclass
from typing import Literal

from dfs import wire
from dfs.errors import InvalidError, NotFoundError, StorageError
from dfs.heartbeat import Change, Heartbeat, Orders, Register, Replica
from dfs.settings import Settings
from namenode.blocks import placement
from namenode.blocks.block_map import BlockMap
from namenode.blocks.care import Care
from namenode.blocks.liveness import Liveness
from namenode.blocks.nodes import Node

CHECKS_PER_HEARTBEAT = 64
DELETIONS_PER_HEARTBEAT = 1000


@dataclass(frozen=True)
class Event:
    kind: Literal["joined", "dead", "corrupt", "repaired", "trimmed", "decommissioned"]
    node: Node
    block_id: str | None = None


class BlockManager:
    """The caller holds one lock around every method, and drains `events` afterwards."""

    def __init__(self, settings: Settings, rng: random.Random) -> None:
        self.settings = settings
        self.blocks = BlockMap()
        self.care = Care(settings, self.blocks, rng)
        self.liveness = Liveness(settings.timing)
        self.nodes: dict[str, Node] = {}
        self.uploads: dict[str, set[str]] = {}  # each open one, and the nodes that it may write to
        self.events: list[Event] = []
        self.safe_mode = False
        self.read_only = False  # the metadata may be out of date, so no order is safe
        self._rng = rng
        self._awaited: set[str] = set()
        self._reporting: set[Node] = set()  # registered, and their first report is not yet in
        self._died_at: dict[str, float] = {}  # recently, and not back

    def remember(self, registration: Register, *, draining: bool, awaited: bool) -> None:
        """A node from before a restart. Safe mode lasts until the awaited ones have reported."""
        node = Node(registration, "", draining, dead=True)
        self.nodes[node.id] = node
        if awaited:
            self._awaited.add(node.id)
            self.safe_mode = True

    def register(self, registration: Register, session: str, now: float) -> None:
        """The caller has made sure that none of its twins still answers."""
        for twin in self.twins(registration):
            self._bury(twin, now)
        before = self.nodes.get(registration.node)
        node = Node(registration, session, draining=bool(before and before.draining))
        node.turn = self._usual_turn(node.rack)
        self.nodes[node.id] = node
        self._reporting.add(node)
        self.liveness.hear(node, now)
        self._update_targets()
        self._died_at.pop(node.id, None)
        self.care.hold_until = min(self.care.hold_until, now + self._repair_delay_s())
        self.events.append(Event("joined", node))

    def twins(self, registration: Register) -> list[Node]:
        """The live nodes with its name, or with its folder or a copy of that."""
        return [
            node
            for node in self.nodes.values()
            if not node.dead
            and (
                node.id == registration.node
                or node.registration.storage_id == registration.storage_id
            )
        ]

    @property
    def awaits_reports(self) -> bool:
        """While this holds, a block with no known replica may be about to get one."""
        return self.safe_mode or bool(self._reporting)

    def heartbeat(self, beat: Heartbeat, now: float) -> Orders:
        node = self.nodes.get(beat.node)
        if not node or node.dead or node.session != beat.session:
            return Orders(session=None)
        self.liveness.hear(node, now)
        if beat.free_bytes > 2 * node.free_bytes:  # a nearly full node's turn had run far ahead
            node.turn = self._usual_turn(node.rack)
        node.used_bytes, node.free_bytes = beat.used_bytes, beat.free_bytes
        if beat.report:
            self.blocks.apply_report(node, beat.report)
        if node.applied is None:
            return Orders(node.session, needs_report=True)
        self._reporting.discard(node)
        self._awaited.discard(node.id)
        self.safe_mode &= bool(self._awaited)
        for change in beat.changes:
            if change.sequence == node.applied + 1:
                self._apply(node, change, now)
        if self.safe_mode or self.read_only:
            return Orders(node.session, applied=node.applied)
        self.care.settle(now)
        # After a failure the node sits out a turn, so that another gets to try.
        if all(change.kind != "failed" for change in beat.changes):
            self.care.order_copies(node, now)
        return self._orders(node, node.applied, now)

    def tick(self, now: float) -> list[Node]:
        """Returns the nodes to probe."""
        for node in list(self.liveness.suspects(now)):
            if self.liveness.is_dead(node, now):
                self._bury(node, now)
        if self.safe_mode and now >= self.settings.timing.safe_mode_s and not self._reporting:
            self.safe_mode = False
            for node_id in sorted(self._awaited):
                self._bury(self.nodes[node_id], now)
        self.settle(now)
        for node in self.nodes.values():
            if node.draining and not node.drained and self._has_drained(node):
                node.drained = True
                self.events.append(Event("decommissioned", node))
        return list(self.liveness.suspects(now))

    def settle(self, now: float) -> None:
        if not self.safe_mode and not self.read_only:
            self.care.settle(now)

    def publish(self, stored: wire.StoredBlock, replication: int) -> None:
        self.blocks.add_block(stored.block, replication)
        for receipt in stored.receipts:
            if node := self.nodes.get(receipt.node):
                self.blocks.add_receipt(node, stored.block.id, receipt)

    def place(self, call: wire.Allocate) -> list[wire.Address]:
        near = self.nodes.get(call.near or "")
        near = near if near and not near.dead else None
        nodes = placement.place(
            self.care.targets, call.replication, call.size_bytes, near, self._rng
        )
        if len(nodes) < min(2, call.replication):
            raise StorageError(
                f"A write needs {min(2, call.replication)} live DataNodes with room, and there "
                f"are {len(nodes)}. Check `dfs cluster status`, then revive a node or free space."
            )
        self.uploads.setdefault(call.upload, set()).update(node.id for node in nodes)
        return [node.address for node in nodes]

    def end_upload(self, upload: str) -> None:
        self.uploads.pop(upload, None)

    def decommission(self, node_id: str, *, cancel: bool) -> None:
        node = self.nodes.get(node_id)
        if not node:
            raise NotFoundError(f"There is no DataNode {node_id}. See `dfs cluster status`.")
        if not cancel:
            self._require_others(node)
        node.draining, node.drained = not cancel, False
        self.care.withdraw_orders(node)
        self.blocks.changed.update(dict.fromkeys(node.replicas))
        self._update_targets()

    def _require_others(self, node: Node) -> None:
        others = sum(other is not node for other in self.care.targets)
        entries = self.blocks.entries
        wanted = max((entries[block_id].replication for block_id in node.replicas), default=0)
        if wanted > others:
            raise InvalidError(
                f"{node.id} holds blocks that want {wanted} replicas, and only {others} other "
                "DataNodes are live. Run `dfs cluster add`, or lower them with `dfs setrep`."
            )

    def _apply(self, node: Node, change: Change, now: float) -> None:
        block_id = change.block_id
        was_ordered_out = block_id in node.deleting and block_id not in self.blocks.tombstones
        was_corrupt = block_id in node.corrupt
        self.blocks.apply_change(node, change)
        self.care.finish_check(node, block_id, now, verified=change.kind == "verified")
        was_copy = change.kind in ("stored", "failed") and self.care.finish_copy(node, block_id)
        if change.kind == "stored" and was_copy:
            self.events.append(Event("repaired", node, block_id))
        elif change.kind == "corrupt" and not was_corrupt:
            self.events.append(Event("corrupt", node, block_id))
        elif change.kind == "gone" and was_ordered_out:
            self.events.append(Event("trimmed", node, block_id))

    def _orders(self, node: Node, applied: int, now: float) -> Orders:
        def live(block_ids: list[str]) -> list[wire.Block]:
            entries = map(self.blocks.entries.get, block_ids)
            return [entry.block for entry in entries if entry and entry.block]

        checks = list(itertools.islice(node.verifying, CHECKS_PER_HEARTBEAT))
        for block_id in checks:
            if not live([block_id]):  # deleted since
                self.care.finish_check(node, block_id, now, verified=False)
        for block_id in list(node.copying):
            # A block report may have brought the news of the copy.
            if not live([block_id]) or node in self.blocks.entries[block_id].healthy():
                self.care.finish_copy(node, block_id)
        deletions = itertools.islice(node.deleting.items(), DELETIONS_PER_HEARTBEAT)
        return Orders(
            node.session,
            applied=applied,
            copy=[self.care.locate(block) for block in live(list(node.copying))],
            verify=live(checks),
            delete=[Replica(block_id, copy) for block_id, copy in deletions],
        )

    def _bury(self, node: Node, now: float) -> None:
        node.dead = True
        self._reporting.discard(node)
        self.liveness.forget(node)
        self.blocks.forget_node(node)
        self.care.withdraw_orders(node)
        self._update_targets()
        self.events.append(Event("dead", node))
        since = now - self.settings.timing.mass_failure_window_s
        self._died_at = {name: at for name, at in self._died_at.items() if at >= since}
        self._died_at[node.id] = now
        self.care.hold_until = max(self.care.hold_until, now + self._repair_delay_s())

    def _repair_delay_s(self) -> float:
        """When most nodes vanish at once they are likely to return, and copying would be wasted."""
        timing = self.settings.timing
        is_mass_failure = len(self._died_at) > max(len(self.care.targets), 1)
        return timing.mass_failure_delay_s if is_mass_failure else timing.repair_delay_s

    def _usual_turn(self, rack: str) -> float:
        """Racks take turns at their own pace, since each gets a replica whatever its size."""
        peers = [node for node in self.care.targets if node.rack == rack] or self.care.targets
        return statistics.median_low([node.turn for node in peers] or [0])

    def _update_targets(self) -> None:
        self.care.set_targets([n for n in self.nodes.values() if not n.dead and not n.draining])

    def _has_drained(self, node: Node) -> bool:
        if self.awaits_reports or self.read_only:
            return False
        if any(node.id in offered for offered in self.uploads.values()):
            return False  # a block cannot be copied away before it is published
        if node.dead:  # what it holds is unknown, so it may have the only copy of a missing block
            return not self.care.missing and not self.blocks.changed
        return not any(map(self.care.is_short, node.replicas))
