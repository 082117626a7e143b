"""What a DataNode tells the NameNode, and the orders that it gets back.

A DataNode numbers every change to its replicas and repeats it until the NameNode has applied it.
The NameNode repeats every order until a change shows it done. So either message may be lost.
"""

from typing import Literal

from msgspec import Struct

from dfs.wire import Block, Call, Count, Id, Label, LocatedBlock, NodeId

PAGE_REPLICAS = 5000


class Welcome(Struct, frozen=True):
    cluster_id: str
    session: str  # names this registration of this incarnation with this run of the NameNode


class Register(Call[Welcome], frozen=True):
    node: NodeId
    storage_id: Id  # of the folder, from when it was first used
    incarnation: Id  # of the process
    cluster_id: Id | None  # None until the folder has joined one
    recalled_commit: Count  # the latest that any NameNode has mentioned
    url: Label
    rack: Label
    host: Label  # nodes on one host share its slots
    slots: Count
    pid: int
    directory: str
    free_bytes: Count


class Replica(Struct, frozen=True, array_like=True):
    block_id: Id
    copy: Count  # tells this copy from an earlier or later one on the same node
    corrupt: bool = False


class Change(Struct, frozen=True, array_like=True):
    sequence: Count
    # `failed` is a copy or a check that could not be made: it says nothing about a replica.
    kind: Literal["stored", "verified", "corrupt", "gone", "failed"]
    block_id: Id
    copy: Count = 0


class ReportPage(Struct, frozen=True):
    """Part of a block report: every replica as of change `sequence`."""

    sequence: Count
    number: Count
    last: bool
    replicas: list[Replica]


class Orders(Struct, frozen=True):
    session: str | None  # None: register again
    commit: int = 0
    applied: int = 0  # the last change that need not be sent again
    needs_report: bool = False
    copy: list[LocatedBlock] = []
    verify: list[Block] = []
    delete: list[Replica] = []


class Heartbeat(Call[Orders], frozen=True):
    node: NodeId
    session: Id
    used_bytes: Count
    free_bytes: Count
    changes: list[Change] = []
    report: ReportPage | None = None
