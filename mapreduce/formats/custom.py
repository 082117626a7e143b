"""A user's own formats, each from a function or two."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, BinaryIO

from mapreduce.formats.base import (
    END_OF_FILE,
    FormatError,
    InputFormat,
    ListPiece,
    OutputFormat,
    Pair,
    Piece,
    Source,
    Writer,
)
from mapreduce.formats.compression import decompressing, is_compressed
from mapreduce.formats.text import encode

MAX_PIECE_RECORDS = 4096

RecordReader = Callable[[BinaryIO], Iterable[Pair]]


@dataclass(frozen=True)
class CustomInput(InputFormat):
    """`reader(file)` yields the pairs in a binary file that holds whole records only.

    `split(file, offset)` returns where the first record at or after `offset` starts. Neighbouring
    tasks ask it about the same offset, so they agree. Without it, files are not split.
    """

    reader: RecordReader
    split: Callable[[BinaryIO, int], int] | None = None

    @property
    def splittable(self) -> bool:
        return self.split is not None

    def pieces(self, source: Source) -> Iterator[Piece]:
        start, end = self._boundary(source, source.start), self._boundary(source, source.end)
        if start >= end:
            return
        if source.file.seekable():
            source.file.seek(start)
        file = io.BufferedReader(_Window(source.file, start, end))
        keys: list[Any] = []
        values: list[Any] = []
        positions = [start]
        for key, value in self.reader(file):
            keys.append(key)
            values.append(value)
            positions.append(file.tell())
            if len(keys) == MAX_PIECE_RECORDS or positions[-1] - positions[0] > source.piece_bytes:
                yield ListPiece(keys, values, positions)
                keys, values, positions = [], [], positions[-1:]
        if keys:
            yield ListPiece(keys, values, positions)

    def _boundary(self, source: Source, offset: int) -> int:
        if self.split is None or offset in (0, END_OF_FILE):
            return offset
        size = source.file.seek(0, io.SEEK_END)
        if offset >= size:
            return size
        source.file.seek(offset)
        boundary = self.split(source.file, offset)
        if not isinstance(boundary, int) or boundary < offset:
            raise FormatError(
                f"{source.name}: the split rule gave {boundary!r} for offset {offset}. Return "
                "where the next record starts: that offset, a later one, or the file's size."
            )
        return min(boundary, size)


class _Window(io.RawIOBase):
    """A file that ends early. `tell` counts from the real file's start."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self.file = file
        self.position = start
        self.end = end

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any, /) -> int:
        data = self.file.read(min(len(buffer), self.end - self.position))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


@dataclass(frozen=True)
class CustomOutput(OutputFormat):
    """`render(key, value)` returns a record's text or bytes, with its own line end if any."""

    render: Callable[[Any, Any], str | bytes]
    _: KW_ONLY
    header: str | bytes = b""
    footer: str | bytes = b""
    reader: RecordReader | None = None  # lets a job's result give its records

    def writer(self, file: BinaryIO) -> Writer:
        return CustomWriter(file, self)

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        if self.reader is None:
            raise FormatError(
                f"{name}: this output cannot be read back. "
                "Give CustomOutput a reader, or open the file yourself."
            )
        return iter(self.reader(decompressing(file, name) if is_compressed(name) else file))


class CustomWriter(Writer):
    def __init__(self, file: BinaryIO, options: CustomOutput) -> None:
        self.file = file
        self.options = options
        file.write(_as_bytes(options.header))

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        self.file.write(b"".join(map(_as_bytes, map(self.options.render, keys, values))))

    def finish(self) -> None:
        self.file.write(_as_bytes(self.options.footer))


def _as_bytes(rendered: object) -> bytes:
    if isinstance(rendered, str):
        return encode(rendered)
    if not isinstance(rendered, bytes):
        raise FormatError(f"CustomOutput was given {rendered!r:.80} to write. Return str or bytes.")
    return rendered
