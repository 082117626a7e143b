"""Which nodes should hold a block: as many racks as can be, in proportion to free space."""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from namenode.blocks.block_map import Entry
from namenode.blocks.nodes import Node

SPARES = 3
SAMPLE = 24  # so that a choice costs no more in a large cluster


def spread(nodes: Iterable[Node], count: int, rank: Callable[[Node], Any]) -> list[Node]:
    """Pick responsive nodes first, then from the rack picked least, then by lowest rank."""
    seen_in_rack: dict[str, int] = {}
    rounds: dict[Node, tuple[bool, int]] = {}
    for node in sorted(nodes, key=lambda node: (node.suspect, rank(node))):
        seen_in_rack[node.rack] = seen_in_rack.get(node.rack, 0) + 1
        rounds[node] = node.suspect, seen_in_rack[node.rack]
    return sorted(rounds, key=rounds.__getitem__)[:count]


def place(
    nodes: list[Node], replication: int, size_bytes: int, near: Node | None, rng: random.Random
) -> list[Node]:
    """The nodes for a new block, and then some spares."""
    wanted = replication + SPARES
    sample = rng.sample(nodes, min(len(nodes), max(SAMPLE, wanted)))
    if near and near not in sample:
        sample.append(near)
    roomy = [node for node in sample if node.has_room(size_bytes)]
    if len(roomy) < wanted:
        roomy = [node for node in nodes if node.has_room(size_bytes)]
    picked = spread(roomy, wanted, lambda node: (node is not near, node.turn))
    for node in picked[:replication]:
        # Weighted turns, unlike random picks, spread even a file of five blocks evenly.
        node.turn += rng.uniform(0.9, 1.1) / max(node.free_bytes, 1)
    return picked


def plan_moves(
    nodes: list[Node], entries: dict[str, Entry], threshold: float
) -> Iterator[tuple[Entry, Node, Node]]:
    """(block, from, to), until each node is within `threshold` of its share of the bytes."""
    used = {node: sum(_size(entries[block_id]) for block_id in node.replicas) for node in nodes}
    capacity = {node: used[node] + node.free_bytes for node in nodes}
    fullness = sum(used.values()) / max(sum(capacity.values()), 1)
    share = {node: fullness * capacity[node] for node in nodes}
    excess = {node: used[node] - share[node] for node in nodes}
    moved: set[str] = set()

    def move(
        source: Node, target: Node, *, across_share: bool
    ) -> Iterator[tuple[Entry, Node, Node]]:
        for block_id in source.replicas:
            too_full = excess[source] > threshold * share[source]
            too_empty = -excess[target] > threshold * share[target]
            is_downhill = excess[source] > excess[target]
            is_across = excess[source] > 0 > excess[target]
            if not ((too_full or too_empty) and (is_across if across_share else is_downhill)):
                return
            entry = entries[block_id]
            evens_out = 0 < _size(entry) < excess[source] - excess[target]
            if evens_out and block_id not in moved and _can_move(entry, source, target):
                moved.add(block_id)
                excess[source] -= _size(entry)
                excess[target] += _size(entry)
                yield entry, source, target

    # Racks can keep nodes from their share. The second pass then evens out what it can.
    for across_share in (True, False):
        for source in sorted(nodes, key=excess.__getitem__, reverse=True):
            for target in sorted(nodes, key=excess.__getitem__):
                yield from move(source, target, across_share=across_share)


def _size(entry: Entry) -> int:
    return entry.block.size_bytes if entry.block else 0


def _can_move(entry: Entry, source: Node, target: Node) -> bool:
    healthy = entry.healthy()
    racks_after = {node.rack for node in healthy if node is not source} | {target.rack}
    return (
        source in healthy
        and target not in entry.holders
        and target.has_room(_size(entry))
        and len(racks_after) >= len({node.rack for node in healthy})
    )
