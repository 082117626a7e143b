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
        failed = _verify(client, blocks) if verify else set()
        corrupt = {}
        for ids in batches(located.block.id for located in blocks):
            corrupt.update(client.namenode.call(wire.FindCorrupt(ids)))
        for file in files:
            yield FileHealth(file.status, list(_judge(file, failed, corrupt)))


def _locate_survivors(client: Client, batch: list[str]) -> list[wire.LocatedFile]:
    """Other clients may delete files during the check."""
    while True:
        try:
            return list(client.locate(batch))
        except NotFoundError:
            batch = [each.path for each in client.stat_many(batch) if each]


def _verify(client: Client, blocks: list[wire.LocatedBlock]) -> set[tuple[str, str]]:
    """The (block, node) pairs that cannot be read."""
    by_node = defaultdict(list)
    for located in blocks:
        for node in located.datanodes:
            by_node[node].append(located.block)
    failed: set[tuple[str, str]] = set()
    for node, held in by_node.items():
        try:
            for batch in batches(held, lambda block: block.size_bytes, CHECK_BYTES):
                failed.update((bad, node.id) for bad in client.datanodes.check(node, batch))
        except DfsError:
            failed.update((block.id, node.id) for block in held)
    return failed


def _judge(
    file: wire.LocatedFile, failed: set[tuple[str, str]], corrupt: dict[str, list[str]]
) -> Iterator[BlockHealth]:
    offset = 0
    for located in file.blocks:
        block = located.block
        good = sorted(node.id for node in located.datanodes if (block.id, node.id) not in failed)
        health = BlockHealth(
            block.id, offset, block.size_bytes, "healthy", good, corrupt.get(block.id, [])
        )
        if not good:
            health.state = "corrupt" if health.corrupt_on else "missing"
        elif len(good) < file.status.replication:
            health.state = "under_replicated"
        yield health
        offset += block.size_bytes
