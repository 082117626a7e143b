"""What an attempt needs in order to reach the rest of the cluster."""

from msgspec import Struct

from dfs.settings import Timing


class Access(Struct, frozen=True):
    node: str
    replicas: str  # the node's folder of them
    peers: dict[str, str]  # each node's URL, this one's included
    namenode_url: str
    token: str
    timing: Timing
    upload: str
    replication: int
    block_size_bytes: int
