"""Compressed files, known by their extension. Equal data always compresses to equal bytes."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple, cast

from dfs.errors import InvalidError

READ_BYTES = 64 << 10
MEMBER_BYTES = 1 << 20


class DamagedError(Exception):
    """A file is not what its extension promises, or stops short."""


class Codec(NamedTuple):
    suffix: str
    reader: Callable[[Any], Any]
    compress: Callable[[bytes], bytes]


class _Members:
    """Reads bzip2 or xz. `bz2.open` and `lzma.open` take a damaged later member for the end."""

    def __init__(self, new_decompressor: Callable[[], Any], file: BinaryIO) -> None:
        self.new_decompressor = new_decompressor
        self.file = file
        self.member: Any = None

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            if self.member is None or self.member.eof:
                packed = self._next_member_start()
                if not packed:
                    return 0
                self.member = self.new_decompressor()
            elif not self.member.needs_input:
                packed = b""
            elif not (packed := self.file.read(READ_BYTES)):
                raise EOFError("it stops short")
            data = self.member.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next_member_start(self) -> bytes:
        """Zeros may pad the gap between members."""
        packed: bytes = self.member.unused_data.lstrip(b"\0") if self.member else b""
        while not packed and (more := self.file.read(READ_BYTES)):
            packed = more.lstrip(b"\0") if self.member else more
        return packed


def _zstd_reader(file: BinaryIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, "zstd")


def _zstd_compress(data: bytes) -> bytes:
    import pyarrow as pa

    return cast(bytes, pa.compress(data, "zstd", asbytes=True))


CODECS = {
    "gzip": Codec(".gz", gzip.open, partial(gzip.compress, compresslevel=6, mtime=0)),
    "bzip2": Codec(".bz2", partial(_Members, bz2.BZ2Decompressor), bz2.compress),
    "xz": Codec(".xz", partial(_Members, lzma.LZMADecompressor), partial(lzma.compress, preset=3)),
    "zstd": Codec(".zst", _zstd_reader, _zstd_compress),
}


def codec_of(name: str) -> str | None:
    lowered = name.lower()
    return next((key for key, codec in CODECS.items() if lowered.endswith(codec.suffix)), None)


def is_compressed(name: str) -> bool:
    """Whether a file must be read from its start, and so by one task."""
    return codec_of(name) is not None


def suffix_of(compression: str | None) -> str:
    if compression is None:
        return ""
    if compression not in CODECS:
        raise InvalidError(f"Unknown compression {compression!r}. Choose from {', '.join(CODECS)}.")
    return CODECS[compression].suffix


class _Borrowed(io.RawIOBase):
    """Lends a file to a decompressor, which can neither close it nor disguise its failures."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        try:
            return self.file.read(size)
        except Exception as error:
            self.failure = error
            raise


class _Decompressed(io.RawIOBase):
    def __init__(self, file: BinaryIO, codec: str) -> None:
        self.codec = codec
        self.borrowed = _Borrowed(file)
        self.stream = CODECS[codec].reader(self.borrowed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        try:
            return cast(int, self.stream.readinto(buffer))
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            # A lost replica deserves another attempt; a damaged file does not.
            raise self.borrowed.failure or DamagedError(
                f"cannot be read as {self.codec} ({error}). Replace the file if it is damaged, "
                "or rename it if it is not compressed."
            ) from None


def decompressing(file: BinaryIO, name: str) -> BinaryIO:
    """The contents of a compressed file, all its members joined."""
    return io.BufferedReader(_Decompressed(file, cast(str, codec_of(name))))


class _Compressed(io.RawIOBase):
    """Compresses each mebibyte as a member of its own, so the size of writes leaves no trace."""

    def __init__(self, file: BinaryIO, codec: Codec) -> None:
        self.file = file
        self.codec = codec
        self.pending = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        self.pending += memoryview(data)
        while len(self.pending) > MEMBER_BYTES:
            self.write_member()
        return len(data)

    def write_member(self) -> None:
        self.file.write(self.codec.compress(bytes(self.pending[:MEMBER_BYTES])))
        del self.pending[:MEMBER_BYTES]


@contextmanager
def compressing(file: BinaryIO, compression: str | None) -> Iterator[BinaryIO]:
    if compression is None:
        yield file
        return
    stream = _Compressed(file, CODECS[compression])
    yield cast(BinaryIO, stream)
    stream.write_member()
