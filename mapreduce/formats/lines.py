"""Formats in which each line is one record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from dfs.errors import InvalidError
from mapreduce.formats.base import InputFormat, ListPiece, Piece, Source
from mapreduce.formats.decoding import TextFormat
from mapreduce.formats.splitting import Chunk, line_chunks

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

LINE_COLUMNS = ("offset", "line")


@dataclass(frozen=True)
class BytesPiece(Piece):
    """Lines that become Python objects only on request."""

    chunk: Chunk

    @property
    def data(self) -> bytes:
        """All the lines at once, each ending in one LF."""
        return self.chunk.data

    @cached_property
    def _count(self) -> int:
        from mapreduce.formats.columns import count_lines

        return count_lines(self.data)

    def __len__(self) -> int:
        return self._count

    def keys(self) -> Sequence[Any]:
        return self.chunk.offsets

    def values(self) -> Sequence[Any]:
        return self.chunk.raw.splitlines()

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import line_batch

        return line_batch(self.chunk, LINE_COLUMNS, text=False)

    def position(self, index: int) -> int:
        return self.chunk.offsets[index] if index else self.chunk.offset


class Utf8Piece(BytesPiece):
    """Lines known to be valid UTF-8."""

    def values(self) -> Sequence[Any]:
        lines = self.data.decode().split("\n")
        lines.pop()
        return lines

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import line_batch

        return line_batch(self.chunk, LINE_COLUMNS, text=True)


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


@dataclass(frozen=True)
class ByteLines(InputFormat):
    """`(byte offset, line)`, with the line as undecoded bytes."""

    def pieces(self, source: Source) -> Iterator[BytesPiece]:
        return map(BytesPiece, line_chunks(source))


@dataclass(frozen=True)
class Lines(TextFormat):
    """`(byte offset, line)`, without the line's end."""

    def pieces(self, source: Source) -> Iterator[Piece]:
        for chunk in self.chunks(source):
            if self.chunk_encoding == "utf-8" and is_utf8(chunk.raw):
                yield Utf8Piece(chunk)
                continue
            offsets, lines = self.decode_lines(chunk, source)
            if lines:
                yield ListPiece(offsets, lines, offsets, LINE_COLUMNS)


@dataclass(frozen=True)
class CutPiece(Piece):
    """Lines, each cut at its first separator."""

    lines: Piece
    separator: str

    @cached_property
    def _fields(self) -> tuple[list[str], list[str]]:
        parts = list(map(str.partition, self.lines.values(), repeat(self.separator)))
        return list(map(itemgetter(0), parts)), list(map(itemgetter(2), parts))

    def __len__(self) -> int:
        return len(self.lines)

    def keys(self) -> Sequence[Any]:
        return self._fields[0]

    def values(self) -> Sequence[Any]:
        return self._fields[1]

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import cut_lines

        return cut_lines(self.lines.batch()["line"], self.separator)

    def position(self, index: int) -> int:
        return self.lines.position(index)


@dataclass(frozen=True)
class TwoFieldPiece(CutPiece):
    """The usual case, and a quicker one: each line holds a one-byte separator exactly once."""

    lines: Utf8Piece
    field_ends: "NDArray[np.int64]"

    @cached_property
    def _fields(self) -> tuple[list[str], list[str]]:
        fields = self.lines.data.replace(self.separator.encode(), b"\n").decode().split("\n")
        return fields[0:-1:2], fields[1::2]

    def __len__(self) -> int:
        return len(self.field_ends) // 2

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import two_field_batch

        return two_field_batch(self.lines.data, self.field_ends)


def check_separator(separator: str) -> None:
    if not separator or "\n" in separator or "\r" in separator:
        raise InvalidError(f"Cannot separate fields with {separator!r}. Use text such as a tab.")


@dataclass(frozen=True)
class KeyValue(Lines):
    """The text before and after a line's first separator. Without one, the value is empty."""

    separator: str = "\t"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_separator(self.separator)

    def pieces(self, source: Source) -> Iterator[Piece]:
        return map(self._cut, super().pieces(source))

    def _cut(self, lines: Piece) -> Piece:
        from mapreduce.formats.columns import two_field_ends

        if isinstance(lines, Utf8Piece) and len(self.separator.encode()) == 1:
            field_ends = two_field_ends(lines.data, ord(self.separator))
            if field_ends is not None:
                return TwoFieldPiece(lines, self.separator, field_ends)
        return CutPiece(lines, self.separator)
