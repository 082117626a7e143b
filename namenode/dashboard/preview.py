"""The start of a file, for its page. No other file data passes through the NameNode."""

import codecs
import threading
from dataclasses import dataclass

from dfs import wire
from dfs.client.datanodes import DataNodes
from dfs.client.reading import FileReader
from dfs.errors import IsDirectoryError, UnavailableError
from namenode.dashboard.sources import Sources
from namenode.metadata import tree

PREVIEW_BYTES = 4096
MAX_BLOCKS = 32
HEX_BYTES, HEX_ROW_BYTES = 256, 16

# A stalled DataNode holds up each reader, and heartbeats must still find a thread.
_readers = threading.Semaphore(4)


@dataclass
class Preview:
    text: str
    shown_bytes: int
    file_bytes: int
    is_binary: bool


def read_preview(sources: Sources, path: str) -> Preview:
    with sources.cluster.database.read() as db:
        file = tree.get(db, path)
        if file.is_directory:
            raise IsDirectoryError(f"{file.path}: Is a directory")
        query = """SELECT id, size_bytes, checksum FROM blocks WHERE inode = ? AND offset_bytes < ?
            ORDER BY offset_bytes LIMIT ?"""
        rows = db.execute(query, [file.id, PREVIEW_BYTES, MAX_BLOCKS]).fetchall()
    blocks = sources.cluster.locate([wire.Block(*row) for row in rows])
    reader = FileReader(DataNodes(sources.link, direct_reads=False), file.path, blocks)
    if not _readers.acquire(timeout=1):
        raise UnavailableError("Other previews are still waiting for their DataNodes.")
    try:
        data = b"".join(reader.pieces(0, PREVIEW_BYTES))
    finally:
        _readers.release()
    if b"\0" in data:
        return Preview(_hex(data[:HEX_BYTES]), min(len(data), HEX_BYTES), file.size_bytes, True)
    decoder = codecs.getincrementaldecoder("utf-8-sig")("backslashreplace")
    text = decoder.decode(data, final=len(data) == file.size_bytes)
    return Preview(text.replace("\r\n", "\n"), len(data), file.size_bytes, False)


def _hex(data: bytes) -> str:
    offsets = range(0, len(data), HEX_ROW_BYTES)
    return "\n".join(f"{at:04x}  {data[at : at + HEX_ROW_BYTES].hex(' ')}" for at in offsets)
