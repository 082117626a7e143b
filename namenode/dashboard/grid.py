"""A file's blocks by DataNode, a page at a time."""

import time
from dataclasses import dataclass
from typing import Literal

from dfs import wire
from namenode.blocks.nodes import Node
from namenode.cluster import Cluster

BLOCKS_PER_PAGE = 24
NEW_FOR_MS = 60_000

Cell = Literal["none", "good", "new", "silent", "copying", "corrupt"]


@dataclass
class Column:
    number: int
    id: str
    offset_bytes: int
    size_bytes: int
    replicas: int  # good ones, on live nodes


@dataclass
class Grid:
    blocks: int  # in the whole file
    columns: list[Column]
    rows: list[tuple[wire.NodeStatus, list[Cell]]]


def read_grid(cluster: Cluster, file: wire.FileStatus, start: int) -> Grid:
    with cluster.database.read() as db:
        (count,) = db.execute("SELECT count(*) FROM blocks WHERE inode = ?", [file.id]).fetchone()
        page = db.execute(
            """SELECT id, offset_bytes, size_bytes FROM blocks WHERE inode = ?
            ORDER BY offset_bytes LIMIT ? OFFSET ?""",
            [file.id, BLOCKS_PER_PAGE, start],
        ).fetchall()
    since_ms = time.time() * 1000 - NEW_FOR_MS
    new = {
        (notice.node, notice.block_id)
        for notice in cluster.notices(after=0)
        if notice.kind == "repaired" and notice.time_ms > since_ms
    }
    with cluster.locked() as manager:
        columns = []
        for number, (id, offset_bytes, size_bytes) in enumerate(page, start):
            entry = manager.blocks.entries.get(id)
            replicas = len(entry.healthy()) if entry else 0
            columns.append(Column(number, id, offset_bytes, size_bytes, replicas))
        nodes = sorted(manager.nodes.values(), key=lambda node: (node.rack, len(node.id), node.id))
        rows = [
            (node.status(), [_cell(node, each.id, (node.id, each.id) in new) for each in columns])
            for node in nodes
        ]
    return Grid(count, columns, rows)


def _cell(node: Node, block_id: str, is_new: bool) -> Cell:
    if block_id in node.corrupt:
        return "corrupt"
    if block_id in node.copying:
        return "copying"
    if block_id not in node.replicas or block_id in node.deleting:
        return "none"
    if node.suspect:
        return "silent"
    return "new" if is_new else "good"
