"""The client: metadata from the NameNode, bytes to and from the DataNodes."""

from dfs.client.client import Client
from dfs.client.reading import FileReader
from dfs.client.writing import FileWriter, Upload

__all__ = ["Client", "FileReader", "FileWriter", "Upload"]
