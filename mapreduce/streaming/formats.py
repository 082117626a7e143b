"""Input as scripts read it, and output as Hadoop writes it."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, BinaryIO

from mapreduce.formats import OutputFormat, Piece, Source, Writer, is_compressed
from mapreduce.formats.base import Pair, read_pairs
from mapreduce.formats.lines import ByteLines, BytesPiece

if TYPE_CHECKING:
    import pyarrow as pa

# Scripts that skip a header, or sum up a file, are written for one process to see all of it.
WHOLE_FILE_BYTES = 8 << 20


@dataclass(frozen=True)
class ScriptPiece(BytesPiece):
    portion: range  # the bytes of the file that one process serves

    def position(self, index: int) -> int:
        return super().position(index) if index else self.chunk.offset


@dataclass(frozen=True)
class ScriptInput(ByteLines):
    """Undecoded lines. A file of up to `whole_bytes` belongs to its first slice."""

    whole_bytes: int = WHOLE_FILE_BYTES

    def read(self, source: Source) -> Iterator[Piece]:
        size_bytes = source.file.seek(0, io.SEEK_END)
        if size_bytes <= self.whole_bytes or is_compressed(source.name):
            if source.start > 0:
                return
            source = replace(source, end=size_bytes)
        portion = range(source.start, min(source.end, size_bytes))
        for piece in super().read(source):
            assert isinstance(piece, BytesPiece)
            yield ScriptPiece(piece.chunk, portion)


@dataclass(frozen=True)
class ScriptOutput(OutputFormat):
    """Key, separator, value and `end`, whatever bytes they hold."""

    separator: bytes = b"\t"
    end: bytes = b"\n"

    def writer(self, file: BinaryIO) -> Writer:
        return _JoiningWriter(file, self)

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        for _, line in read_pairs(ByteLines(), file, name):
            key, _, value = line.partition(self.separator or b"\t")
            yield key, value


class LazyScriptOutput(ScriptOutput):
    writes_empty_parts = False


class _JoiningWriter(Writer):
    def __init__(self, file: BinaryIO, options: ScriptOutput) -> None:
        self._file, self._options = file, options

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        import pyarrow as pa

        self.write_columns(pa.array(keys, pa.binary()), pa.array(values, pa.binary()))

    def write_columns(self, keys: "pa.Array", values: "pa.Array") -> None:
        from mapreduce.streaming.columns.lines import joined

        self._file.write(joined(keys, self._options.separator, values, self._options.end))
