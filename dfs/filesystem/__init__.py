"""`dfs://` for fsspec, and so for pandas, pyarrow and every library that builds on it."""

from dfs.filesystem.filesystem import DfsFileSystem

__all__ = ["DfsFileSystem"]
