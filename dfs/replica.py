"""The layout of a replica, on disk and on the wire, and the checks that every reader makes.

    header   magic, format version, block id, block size
    table    a CRC32C for each chunk
    chunks   the block's bytes

The NameNode keeps the CRC32C of the table. So a replica that was swapped, cut short or changed
fails a check, however little of it is read.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import google_crc32c

from dfs.errors import ChecksumError
from dfs.wire import MAX_BLOCK_BYTES, Block, Span

FORMAT_VERSION = 1
# Small enough to be checksummed while still in the processor's cache.
CHUNK_BYTES = 256 << 10

_MAGIC = b"MDRP"
_HEADER = struct.Struct(">4sI16sQ")


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def crc32c(data: bytes) -> int:
    checksum: int = google_crc32c.value(data)
    return checksum


def count_chunks(size_bytes: int) -> int:
    return -(-size_bytes // CHUNK_BYTES)


def preamble_bytes(size_bytes: int) -> int:
    """The size of the header and the table."""
    return _HEADER.size + 4 * count_chunks(size_bytes)


def data_bytes(file_bytes: int) -> int:
    """The size of the block in a replica file of this size."""
    body_bytes = max(file_bytes - _HEADER.size, 0)
    return max(body_bytes - 4 * -(-body_bytes // (CHUNK_BYTES + 4)), 0)


def chunk_range(span: Span) -> range:
    """The offsets, in the block, of the chunks that a span touches."""
    return range(span.start - span.start % CHUNK_BYTES, span.end, CHUNK_BYTES)


def chunk_bytes(block: Block, offset: int) -> int:
    return min(CHUNK_BYTES, block.size_bytes - offset)


def reply_bytes(span: Span) -> int:
    """The size of a DataNode's reply for a span: the preamble and whole chunks."""
    chunks, size_bytes = chunk_range(span), span.block.size_bytes
    return preamble_bytes(size_bytes) + min(chunks[-1] + CHUNK_BYTES, size_bytes) - chunks.start


def whole(block: Block) -> Span:
    return Span(block, 0, block.size_bytes)


def make_table(chunks: list[bytes]) -> bytes:
    return struct.pack(f">{len(chunks)}I", *map(crc32c, chunks))


def make_preamble(block: Block, table: bytes) -> bytes:
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, bytes.fromhex(block.id), block.size_bytes) + table


def read_preamble(stream: Readable, expected: Block | None = None) -> tuple[Block, bytes]:
    """The block that the stream says it holds, and its table."""
    magic, version, block_id, size_bytes = _HEADER.unpack(read_exactly(stream, _HEADER.size))
    if (magic, version) != (_MAGIC, FORMAT_VERSION) or not 0 < size_bytes <= MAX_BLOCK_BYTES:
        raise ChecksumError("the replica's header is damaged")
    table = read_exactly(stream, 4 * count_chunks(size_bytes))
    block = Block(block_id.hex(), size_bytes, crc32c(table))
    if expected and block != expected:
        raise ChecksumError("the replica's header or checksums are not those of this block")
    return block, table


def read_chunks(stream: Readable, span: Span, table: bytes) -> Iterator[bytes]:
    """The span's bytes, verified. The stream stands at the first chunk that the span touches."""
    for offset in chunk_range(span):
        chunk = read_exactly(stream, chunk_bytes(span.block, offset))
        if (crc32c(chunk),) != struct.unpack_from(">I", table, offset // CHUNK_BYTES * 4):
            raise ChecksumError(f"checksum mismatch at byte {offset} of the replica")
        yield chunk[max(span.start - offset, 0) : span.end - offset]


def read_stream(stream: Readable, span: Span) -> Iterator[bytes]:
    """A span from a DataNode's reply: the preamble, then only the chunks that it touches."""
    _, table = read_preamble(stream, span.block)
    return read_chunks(stream, span, table)


def read_file(folder: Path, span: Span) -> Iterator[bytes]:
    """A span from a DataNode's folder of replicas."""
    with open(f"{folder}/{span.block.id}", "rb", buffering=0) as file:
        _, table = read_preamble(file, span.block)
        file.seek(chunk_range(span).start, 1)
        yield from read_chunks(file, span, table)


def read_exactly(stream: Readable, size_bytes: int) -> bytes:
    data = stream.read(size_bytes)
    while len(data) < size_bytes:
        more = stream.read(size_bytes - len(data))
        if not more:
            raise ChecksumError("the replica is cut short")
        data += more
    return data
