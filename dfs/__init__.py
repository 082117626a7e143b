"""The distributed file system: its client, its command and what both daemons share."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dfs.client import Client
    from dfs.cluster.local import LocalCluster
    from dfs.filesystem import DfsFileSystem

__all__ = ["Client", "DfsFileSystem", "LocalCluster"]

# Imported on first use, since every command and daemon passes through this module.
_MODULES = {
    "Client": "dfs.client",
    "DfsFileSystem": "dfs.filesystem",
    "LocalCluster": "dfs.cluster.local",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dfs' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
