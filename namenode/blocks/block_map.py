"""The block map. As in HDFS it is never stored, but rebuilt from block reports."""

from dataclasses import dataclass, field

from dfs import wire
from dfs.heartbeat import Change, ReportPage
from namenode.blocks.nodes import Node, ReportInProgress


@dataclass(slots=True, eq=False)
class Entry:
    id: str
    block: wire.Block | None = None  # None: still being uploaded, deleted, or never heard of
    replication: int = 0
    holders: tuple[Node, ...] = ()

    def healthy(self) -> list[Node]:
        """A replica that was ordered deleted counts as gone."""
        return [
            node
            for node in self.holders
            if self.id not in node.corrupt and self.id not in node.deleting
        ]


@dataclass
class BlockMap:
    entries: dict[str, Entry] = field(default_factory=dict)
    tombstones: set[str] = field(default_factory=set)
    live_blocks: int = 0
    changed: dict[str, None] = field(default_factory=dict)  # blocks that await a review

    def add_block(self, block: wire.Block, replication: int) -> None:
        entry = self._entry(block.id)
        self.live_blocks += entry.block is None
        entry.block, entry.replication = block, replication
        self.changed[entry.id] = None

    def drop_block(self, block_id: str) -> None:
        self.tombstones.add(block_id)
        if entry := self.entries.get(block_id):
            self.live_blocks -= entry.block is not None
            entry.block, entry.replication = None, 0
            self._touch(entry)

    def add_receipt(self, node: Node, block_id: str, receipt: wire.Receipt) -> None:
        """A writer's news of a replica, which may outrun the node's next heartbeat."""
        is_news = node.applied is None or receipt.sequence > node.applied
        is_current = not node.dead and receipt.incarnation == node.registration.incarnation
        if is_news and is_current and block_id not in node.replicas:
            self._put(node, block_id, receipt.sequence, corrupt=False)

    def apply_change(self, node: Node, change: Change) -> None:
        node.applied = change.sequence
        if change.kind == "gone":
            self._remove_as_of(node, change.block_id, change.sequence)
        elif change.kind in ("stored", "corrupt"):
            self._put(node, change.block_id, change.copy, corrupt=change.kind == "corrupt")

    def apply_report(self, node: Node, page: ReportPage) -> None:
        if node.applied is not None and page.sequence < node.applied:
            return
        if page.number == 0:
            node.report = ReportInProgress(page.sequence)
        report = node.report
        if not report or (report.sequence, report.next_page) != (page.sequence, page.number):
            return
        report.next_page += 1
        for replica in page.replicas:
            report.seen.add(replica.block_id)
            self._put(node, replica.block_id, replica.copy, corrupt=replica.corrupt)
        if page.last:
            for block_id in sorted(node.replicas.keys() - report.seen):
                self._remove_as_of(node, block_id, page.sequence)
            node.applied, node.report = page.sequence, None

    def forget_node(self, node: Node) -> None:
        for block_id in list(node.replicas):
            self._remove(node, block_id)

    def _put(self, node: Node, block_id: str, copy: int, *, corrupt: bool) -> None:
        # Facts about a replica only move forward: to a later copy, or from good to corrupt.
        if (node.replicas.get(block_id, -1), block_id in node.corrupt) >= (copy, corrupt):
            return
        entry = self._entry(block_id)
        if block_id not in node.replicas:
            entry.holders += (node,)
        node.replicas[entry.id] = copy
        if node.deleting.get(block_id) != copy:  # that order named another copy
            node.deleting.pop(block_id, None)
        if corrupt:
            node.corrupt.add(entry.id)
        else:
            node.corrupt.discard(block_id)
        self._touch(entry)

    def _remove_as_of(self, node: Node, block_id: str, sequence: int) -> None:
        if node.replicas.get(block_id, 0) <= sequence:  # else a receipt or a report is newer
            self._remove(node, block_id)

    def _remove(self, node: Node, block_id: str) -> None:
        if node.replicas.pop(block_id, None) is None:
            return
        node.corrupt.discard(block_id)
        node.deleting.pop(block_id, None)
        entry = self.entries[block_id]
        entry.holders = tuple(holder for holder in entry.holders if holder is not node)
        self._touch(entry)

    def _entry(self, block_id: str) -> Entry:
        if block_id not in self.entries:
            self.entries[block_id] = Entry(block_id)
        return self.entries[block_id]

    def _touch(self, entry: Entry) -> None:
        self.changed[entry.id] = None
        if not entry.block and not entry.holders:
            del self.entries[entry.id]
