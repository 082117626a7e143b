"""Every message between a client and the daemons. All travel as JSON."""

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

MAX_MESSAGE_BYTES = 1 << 20
MAX_BLOCK_BYTES = 256 << 20
MAX_REPLICATION = 512
PAGE_ENTRIES = 1000

Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
NodeId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}\Z")]
PathPage = Annotated[list[str], Meta(max_length=PAGE_ENTRIES)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Replication = Annotated[int, Meta(ge=1, le=MAX_REPLICATION)]
BlockSize = Annotated[int, Meta(ge=1, le=MAX_BLOCK_BYTES)]
Permission = Annotated[int, Meta(ge=0, le=0o1777)]
Label = Annotated[str, Meta(min_length=1, max_length=255)]
NodeState = Literal["live", "suspect", "dead", "decommissioning", "decommissioned"]
Defect = Literal["corrupt", "unavailable"]

Reply = TypeVar("Reply")


class Call(Struct, Generic[Reply], frozen=True):
    """A request, posted to `/rpc/<class name>`. The type argument is the type of its reply."""


class Failure(Struct):
    """The body of every error reply."""

    error: str
    message: str


class Health(Struct):
    """The reply to `GET /health`, the one route that needs no token."""

    incarnation: str


# Files and blocks


class Block(Struct, frozen=True, array_like=True):
    id: Id
    size_bytes: BlockSize
    checksum: Count  # CRC32C of the block's table of chunk checksums


class Address(Struct, frozen=True, array_like=True):
    id: NodeId
    url: str


class LocatedBlock(Struct, frozen=True, array_like=True):
    block: Block
    datanodes: list[Address]  # live and not known to be corrupt, best first


class FileStatus(Struct, frozen=True, array_like=True):
    path: str
    id: int
    is_directory: bool
    size_bytes: int
    replication: int
    block_size_bytes: int
    modified_ms: int
    accessed_ms: int
    owner: str
    group: str
    permission: int


class LocatedFile(Struct, frozen=True):
    status: FileStatus
    blocks: list[LocatedBlock]


class Summary(Struct, frozen=True):
    directories: int  # counts the folder itself
    files: int
    size_bytes: int
    stored_bytes: int  # size times replication


class Listing(Struct, frozen=True):
    entries: list[FileStatus]
    more: bool


class TrashEntry(Struct, frozen=True):
    id: int
    path: str
    is_directory: bool
    deleted_ms: int
    expires_in_s: float


class Stat(Call[list[FileStatus | None]], frozen=True):
    paths: PathPage


class List(Call[Listing], frozen=True):
    """One page of a folder by name, or of its whole tree with parents before children."""

    path: str
    after: str = ""  # the path that ended the page before
    recursive: bool = False


class Summarize(Call[Summary], frozen=True):
    path: str


class Open(Call[list[LocatedFile]], frozen=True):
    paths: PathPage


class Locate(Call[list[LocatedBlock]], frozen=True):
    blocks: list[Block]


class ListTrash(Call[list[TrashEntry]], frozen=True):
    after: Count = 0


class MakeDirectories(Call[None], frozen=True):
    paths: list[str]
    parents: bool = True
    exist_ok: bool = True
    owner: Label | None = None
    permission: Permission = 0o755


class Rename(Call[None], frozen=True):
    """Give `source` exactly the name `target`. Only a file can overwrite, and only a file."""

    source: str
    target: str
    overwrite: bool = False
    parents: bool = False


class RenameAll(Call[None], frozen=True):
    """In order, and all or none."""

    renames: list[Rename]


class Delete(Call[None], frozen=True):
    paths: list[str]
    recursive: bool = False
    trash: bool = True
    missing_ok: bool = False


class Restore(Call[str], frozen=True):
    """Bring back what was last deleted at `path`. Replies with the path it now has."""

    path: str
    target: str | None = None


class EmptyTrash(Call[None], frozen=True):
    pass


class SetAttributes(Call[None], frozen=True):
    paths: list[str]
    replication: Replication | None = None
    owner: Label | None = None
    group: Label | None = None
    permission: Permission | None = None
    modified_ms: Count | None = None
    accessed_ms: Count | None = None


# Writing: allocate blocks under an upload, store them on DataNodes, then publish.


class Allocation(Struct, frozen=True):
    block_ids: list[str]
    datanodes: list[Address]  # the wanted number first, then spares


class Allocate(Call[Allocation], frozen=True):
    """New blocks that share their DataNodes. The first call starts the upload's lease."""

    upload: Id
    count: Annotated[int, Meta(ge=1, le=PAGE_ENTRIES)]
    size_bytes: Count
    replication: Replication
    near: NodeId | None = None


class Receipt(Struct, frozen=True, array_like=True):
    """A DataNode's word that it has synced some replicas."""

    node: NodeId
    incarnation: Id
    sequence: Count


class StoredBlock(Struct, frozen=True, array_like=True):
    block: Block
    receipts: list[Receipt]


class NewFile(Struct, frozen=True, omit_defaults=True):
    path: str
    blocks: list[StoredBlock]
    replication: Replication
    block_size_bytes: BlockSize
    mode: Literal["create", "overwrite", "append"] = "create"
    owner: Label | None = None
    permission: Permission = 0o644
    continues: bool = False  # more blocks for the entry before, which filled its message
    appends_to: int | None = None  # the id of the file that an append began on


class Stage(Call[None], frozen=True):
    """Page `number` of a publication too large for one message."""

    upload: Id
    number: Count
    files: list[NewFile]


class Publish(Call[None], frozen=True):
    """Make the staged pages and `last` visible in one transaction, and end the upload."""

    last: Stage


class RenewLease(Call[None], frozen=True):
    upload: Id


class Abort(Call[None], frozen=True):
    upload: Id


# The cluster


class NodeStatus(Struct, frozen=True):
    id: str
    url: str
    rack: str
    state: NodeState
    pid: int
    directory: str
    replicas: int
    used_bytes: int
    free_bytes: int


class ClusterStatus(Struct, frozen=True):
    cluster_id: str
    pid: int
    safe_mode: bool
    read_only: str | None  # why, and what to do
    replication: int  # the default for new files
    block_size_bytes: int
    datanodes: list[NodeStatus]
    blocks: int
    under_replicated_blocks: int
    missing_blocks: int
    corrupt_replicas: int
    pending_moves: int


class Notice(Struct, frozen=True):
    """One entry in the feed of deaths, repairs and corruption."""

    number: int
    time_ms: int
    kind: Literal["joined", "dead", "corrupt", "repaired", "trimmed", "decommissioned"]
    node: str
    block_id: str | None


class Status(Call[ClusterStatus], frozen=True):
    pass


class Notices(Call[list[Notice]], frozen=True):
    after: Count = 0


class FindCorrupt(Call[dict[str, list[str]]], frozen=True):
    """For those of the blocks that have corrupt replicas, the nodes that hold them."""

    block_ids: list[Id]


class Decommission(Call[None], frozen=True):
    node: NodeId
    cancel: bool = False


class Balance(Call[int], frozen=True):
    """Plan moves from fuller to emptier nodes. Replies with how many there are."""

    threshold: Annotated[float, Meta(gt=0, le=1)] = 0.1


class AcceptMetadata(Call[None], frozen=True):
    """The operator's consent to carry on from an older copy of the metadata."""


# Calls to a DataNode. Replica bytes travel beside these, as `dfs.replica` describes.


class Span(Struct, frozen=True, array_like=True):
    """The bytes of a block from `start` up to `end`."""

    block: Block
    start: Count
    end: Count


class GrantRead(Call[str], frozen=True):
    """Leave for a client on this host to read these replicas from disk. Replies with the folder."""

    block_ids: list[Id]


class CheckReplicas(Call[dict[str, Defect]], frozen=True):
    """Verify replicas now. Replies with what is wrong with each bad one, by its block's id."""

    blocks: list[Block]


class SlowTasks(Call[None], frozen=True):
    """For demonstrations: make the node's tasks `factor` times slower. 1 restores them."""

    factor: Annotated[float, Meta(ge=1, le=1000)]
