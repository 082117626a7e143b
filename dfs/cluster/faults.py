"""Faults that no signal can cause: a slow machine and a rotting disk."""

import os

from dfs import replica, wire
from dfs.client import Client
from dfs.cluster import state
from dfs.cluster.launcher import NAMENODE, Launcher
from dfs.errors import ChecksumError, InvalidError
from dfs.home import Home


def slow_tasks(launcher: Launcher, name: str, factor: float) -> None:
    if name == NAMENODE:
        raise InvalidError("The NameNode runs no tasks. Name a DataNode, or pause the NameNode.")
    running = launcher.require_running(name).running()
    link = Client(home=launcher.home.path).namenode.link
    link.call((running and running.url) or "", wire.SlowTasks(factor))


def corrupt_replica(home: Home, path: str, index: int = 0, datanode: str | None = None) -> str:
    """Flip the first byte of an intact replica of block `index`. Returns the node that holds it."""
    state.require_own(home)
    client = Client(home=home.path)
    blocks = next(client.locate([path])).blocks
    if not 0 <= index < len(blocks):
        raise InvalidError(f"{path} has no block {index}. See `dfs blocks {path}`.")
    block = blocks[index].block
    for node in blocks[index].datanodes:
        if datanode not in (None, node.id) or node.id not in home.datanode_ids():
            continue
        folder = home.datanode(node.id).path / "replicas"
        try:
            next(replica.read_file(folder, wire.Span(block, 0, 1)))
        except (ChecksumError, FileNotFoundError):
            continue  # a second flip would mend it
        with open(folder / block.id, "r+b", buffering=0) as file:
            offset = replica.preamble_bytes(block.size_bytes)
            os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 0xFF]), offset)
        return node.id
    raise InvalidError(
        f"{path}: block {index} has no intact replica on {datanode or 'this machine'}. "
        f"See `dfs blocks {path}`."
    )
