"""How Hadoop's shell writes sizes, times and permissions."""

import stat
import time
from typing import Any

from dfs import terminal, wire


def size(size_bytes: int, human: bool) -> str:
    """`3893`, or for people `3.8 K`."""
    if not human or size_bytes < 1024:
        return str(size_bytes)
    shown = terminal.human_size(size_bytes).removesuffix("iB")
    return shown.replace(".0 ", " ") if size_bytes % 1024 == 0 else shown


def local_time(time_ms: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(time_ms // 1000))


def utc_time(time_ms: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time_ms // 1000))


def mode(status: wire.FileStatus) -> str:
    """`drwxr-xr-x`."""
    return stat.filemode(
        status.permission | (stat.S_IFDIR if status.is_directory else stat.S_IFREG)
    )


def as_json(status: wire.FileStatus) -> dict[str, Any]:
    return {
        "path": status.path,
        "type": "directory" if status.is_directory else "file",
        "size": status.size_bytes,
        "replication": status.replication,
        "block_size": status.block_size_bytes,
        "modified_ms": status.modified_ms,
        "owner": status.owner,
        "group": status.group,
        "permission": f"{status.permission:o}",
    }
