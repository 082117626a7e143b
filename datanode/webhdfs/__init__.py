"""WebHDFS on a DataNode: it moves file data for clients that the NameNode has redirected."""

from datanode.webhdfs.routes import add_webhdfs_routes

__all__ = ["add_webhdfs_routes"]
