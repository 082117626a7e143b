"""Checking that files can be read, and that their blocks have enough good replicas."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from dfs import wire
from dfs.client.batches import batches
from dfs.client.client import Client
from dfs.errors import DfsError, NotFoundError

CHECK_BYTES = 256 << 20  # for one request

Defects = dict[str, dict[str, wire.Defect]]  # by block, then by DataNode


class BlockHealth(Struct):
    id: str
    offset: int
    size: int
    # `corrupt` and `missing` blocks cannot be read: only bad replicas are left, or none.
    state: Literal["healthy", "under_replicated", "corrupt", "missing"]
    datanodes: list[str]
    corrupt_on: list[str]


class FileHealth(Struct):
    status: wire.FileStatus
    blocks: list[BlockHealth]


def check_files(client: Client, path: str, *, verify: bool = True) -> Iterator[FileHealth]:
    """Every file at or below `path`. With `verify`, each DataNode reads its replicas now."""
    listed = (each.path for each in client.listdir(path, recursive=True) if not each.is_directory)
    for batch in batches(listed):
        files = _locate_survivors(client, batch)
        blocks = [located for file in files for located in file.blocks]
        defects: Defects = defaultdict(dict)
        for ids in batches(located.block.id for located in blocks):
            for block_id, nodes in client.namenode.call(wire.FindCorrupt(ids)).items():
                defects[block_id] = dict.fromkeys(nodes, "corrupt")
        if verify:
            _verify(client, blocks, defects)
        for file in files:
            yield FileHealth(file.status, list(_judge(file, defects)))


def _locate_survivors(client: Client, batch: list[str]) -> list[wire.LocatedFile]:
    """Other clients may delete files during the check."""
    while True:
        try:
            return list(client.locate(batch))
        except NotFoundError:
            batch = [each.path for each in client.stat_many(batch) if each]


def _verify(client: Client, blocks: list[wire.LocatedBlock], defects: Defects) -> None:
    """Add what the DataNodes find. The NameNode cannot tell, as it may have repaired it by then."""
    by_node = defaultdict(list)
    for located in blocks:
        for node in located.datanodes:
            by_node[node].append(located.block)
    for node, held in by_node.items():
        try:
            for batch in batches(held, lambda block: block.size_bytes, CHECK_BYTES):
                for block_id, defect in client.datanodes.check(node, batch).items():
                    defects[block_id][node.id] = defect
        except DfsError:
            for block in held:
                defects[block.id].setdefault(node.id, "unavailable")


def _judge(file: wire.LocatedFile, defects: Defects) -> Iterator[BlockHealth]:
    offset = 0
    for located in file.blocks:
        block, bad = located.block, defects.get(located.block.id, {})
        good = sorted(node.id for node in located.datanodes if node.id not in bad)
        corrupt_on = sorted(node for node, defect in bad.items() if defect == "corrupt")
        health = BlockHealth(block.id, offset, block.size_bytes, "healthy", good, corrupt_on)
        if not good:
            health.state = "corrupt" if corrupt_on else "missing"
        elif len(good) < file.status.replication:
            health.state = "under_replicated"
        yield health
        offset += block.size_bytes
