"""An attempt's partitions: laid end to end in one file, each with its own checksum.

The file is not synced. What a crash loses of it fails its checksum and is computed again.
"""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import google_crc32c

from dfs.errors import ChecksumError
from mapreduce.protocol import Extent, Partition

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

PIECE_BYTES = 1 << 20


class _Checksummed(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size_bytes = 0
        self.checksum = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size_bytes

    def write(self, data: "ReadableBuffer") -> int:
        written = self._file.write(data)
        self.size_bytes += written
        if written:
            self.checksum = google_crc32c.extend(self.checksum, data)
        return written


class PartitionWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.extents: list[Extent] = []

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        with self._path.open("ab", buffering=1 << 16) as file:
            offset = file.tell()
            sink = _Checksummed(file)
            yield cast(BinaryIO, sink)
        self.extents.append(Extent(offset, sink.size_bytes, sink.checksum))

    def digest(self) -> str:
        """Differs between two attempts at one task when they wrote different bytes."""
        return hashlib.blake2b(repr(self.extents).encode(), digest_size=16).hexdigest()


class _Window(io.RawIOBase):
    """A range of a file, as a file of its own."""

    def __init__(self, path: Path, offset: int, size_bytes: int) -> None:
        self._file = io.FileIO(path)
        self._offset = offset
        self._size_bytes = size_bytes
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size_bytes)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._size_bytes - self._position)
        wanted = left if size is None or size < 0 else min(size, left)
        data = os.pread(self._file.fileno(), wanted, self._offset + self._position)
        self._position += len(data)
        return data

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")[: max(0, self._size_bytes - self._position)]
        count = os.preadv(self._file.fileno(), [view], self._offset + self._position)
        self._position += count
        return count

    def close(self) -> None:
        if hasattr(self, "_file"):  # absent when the file would not open
            self._file.close()
        super().close()


def open_range(path: Path, offset: int, size_bytes: int) -> BinaryIO:
    return cast(BinaryIO, _Window(path, offset, size_bytes))


def open_verified(path: Path, offset: int, partition: Partition) -> BinaryIO:
    """The partition that lies at `offset` of the file, once all of it has been checked."""
    stream = open_range(path, offset, partition.size_bytes)
    if partition.size_bytes <= PIECE_BYTES:
        # A reducer may hold thousands of small partitions, but not thousands of descriptors.
        with stream:
            return verified(io.BytesIO(stream.read()), partition)
    return verified(stream, partition)


def verified(stream: BinaryIO, partition: Partition) -> BinaryIO:
    stream.seek(0)
    checksum = 0
    while piece := stream.read(PIECE_BYTES):
        checksum = google_crc32c.extend(checksum, piece)
    if (stream.tell(), checksum) != (partition.size_bytes, partition.checksum):
        stream.close()
        raise ChecksumError("its bytes do not match their checksum")
    stream.seek(0)
    return stream
