"""What an attempt needs in order to reach the rest of the cluster."""

from msgspec import Struct

from dfs.settings import Timing


class Access(Struct, frozen=True):
    node: str
    replicas: str  # the node's folder of them
    peers: dict[str, str]  # the URL of this node, and of each that the attempt reads from
    namenode_url: str
    token: str
    timing: Timing
    upload: str
    replication: int
    block_size_bytes: int
