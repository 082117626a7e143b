"""One change to the metadata, and what the block map must learn once it has committed."""

import sqlite3
import time
from dataclasses import dataclass, field

from dfs import wire


@dataclass
class Transaction:
    db: sqlite3.Connection
    now_ms: int = field(default_factory=lambda: time.time_ns() // 1_000_000)
    published: list[tuple[wire.StoredBlock, int]] = field(default_factory=list)  # with replication
    tombstoned: list[str] = field(default_factory=list)
    ended_uploads: list[str] = field(default_factory=list)
