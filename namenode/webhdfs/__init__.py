"""WebHDFS on the NameNode: it answers for the namespace, and redirects for file data."""

from namenode.webhdfs.routes import add_webhdfs_routes

__all__ = ["add_webhdfs_routes"]
