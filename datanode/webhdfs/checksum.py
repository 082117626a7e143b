"""A file's checksum as HDFS computes it, so that a copy can be compared across the two.

It is the MD5 of each block's MD5 of the CRC32C of every 512 bytes. So it depends on the block
size, but not on how appends happened to cut the file here.
"""

import hashlib
import struct

import google_crc32c

from dfs.client import FileReader
from dfs.replica import CHUNK_BYTES

BYTES_PER_CRC = 512


def hdfs_checksum(reader: FileReader, block_size_bytes: int) -> dict[str, object]:
    starts = range(0, reader.size, block_size_bytes)
    digests = b"".join(_digest_block(reader, block_size_bytes) for _ in starts)
    # HDFS digests its whole buffer, which starts at 32 bytes and doubles as it fills.
    buffer_bytes = max(32, 1 << (len(digests) - 1).bit_length())
    digest = hashlib.md5(digests.ljust(buffer_bytes, b"\0"), usedforsecurity=False).digest()
    bytes_per_crc, crc_name = (BYTES_PER_CRC, "CRC32C") if starts else (0, "CRC32")
    crcs_per_block = -(-block_size_bytes // BYTES_PER_CRC) if len(starts) > 1 else 0
    packed = struct.pack(">iq16s", bytes_per_crc, crcs_per_block, digest)
    return {
        "algorithm": f"MD5-of-{crcs_per_block}MD5-of-{bytes_per_crc}{crc_name}",
        "bytes": packed.ljust(32, b"\0").hex(),  # its whole buffer again
        "length": len(packed),
    }


def _digest_block(reader: FileReader, size_bytes: int) -> bytes:
    md5 = hashlib.md5(usedforsecurity=False)
    while data := reader.read(min(size_bytes, CHUNK_BYTES)):
        size_bytes -= len(data)
        starts = range(0, len(data), BYTES_PER_CRC)
        crcs = [google_crc32c.value(data[start : start + BYTES_PER_CRC]) for start in starts]
        md5.update(struct.pack(f">{len(crcs)}I", *crcs))
    return md5.digest()
