"""Parquet. A row group belongs to the slice that holds its first byte."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO

from dfs.errors import InvalidError
from mapreduce.formats.base import (
    FormatError,
    InputFormat,
    OutputFormat,
    Pair,
    Piece,
    Source,
    Writer,
    read_pairs,
)
from mapreduce.formats.rows import pair_of

if TYPE_CHECKING:
    import pyarrow as pa

MAX_PIECE_ROWS = 16_384  # a column of few distinct values is far larger in memory than on disk
COMPRESSIONS = ("snappy", "gzip", "zstd", "none")


@dataclass(frozen=True)
class BatchPiece(Piece):
    rows: "pa.RecordBatch"
    first_row: int
    group_offset: int

    def __len__(self) -> int:
        return len(self.rows)

    def keys(self) -> Sequence[Any]:
        return range(self.first_row, self.first_row + len(self))

    def values(self) -> Sequence[Any]:
        rows: list[dict[str, Any]] = self.rows.to_pylist()
        return rows

    def batch(self) -> "pa.RecordBatch":
        return self.rows

    def position(self, index: int) -> int:
        return self.group_offset


@dataclass(frozen=True)
class Parquet(InputFormat):
    """`(row number, row)`, with the row as a dict. Only `columns` are read, if given."""

    columns: Sequence[str] | None = None

    def pieces(self, source: Source) -> Iterator[Piece]:
        import pyarrow as pa

        if not source.file.seekable():
            raise FormatError(
                f"{source.name}: Parquet cannot be read from within a compressed file. "
                "Decompress it, or rename it if it is plain Parquet."
            )
        if source.file.seek(0, io.SEEK_END) == 0:
            return
        try:
            yield from self._row_groups(source)
        except (pa.ArrowException, OSError) as error:
            # Arrow reports a damaged page as a bare OSError. Any other comes from the storage.
            if isinstance(error, OSError) and (type(error) is not OSError or error.errno):
                raise
            raise FormatError(
                f"{source.name}: cannot be read as Parquet ({str(error).strip()}). "
                "Replace the file, or choose another input_format."
            ) from None

    def _row_groups(self, source: Source) -> Iterator[Piece]:
        import pyarrow.parquet as pq

        file = pq.ParquetFile(source.file, pre_buffer=False, buffer_size=1 << 20)
        names = file.schema_arrow.names
        if missing := [name for name in self.columns or () if name not in names]:
            raise FormatError(
                f"{source.name}: there is no column {missing[0]!r}. Choose from {names!r:.200}."
            )
        next_row = 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            row, next_row = next_row, next_row + group.num_rows
            if group.num_rows == 0:
                continue
            offset = group.column(0).dictionary_page_offset or group.column(0).data_page_offset
            if not source.start <= offset < source.end:
                continue
            fitting = source.piece_bytes * group.num_rows // max(group.total_byte_size, 1)
            size = min(max(fitting, 1), MAX_PIECE_ROWS)
            for rows in file.iter_batches(size, [index], self.columns, use_threads=False):
                yield BatchPiece(rows, row, offset)
                row += len(rows)


@dataclass(frozen=True, kw_only=True)
class ParquetOutput(OutputFormat):
    """A row for each record: the key's fields, then the value's. Compression is within the file."""

    columns: Sequence[str] | None = None
    types: Mapping[str, Any] = field(default_factory=dict)  # Arrow types, or names like "float64"

    # A part without records has no schema, and other readers would take that for the folder's.
    writes_empty_parts = False

    def __post_init__(self) -> None:
        if self.compression not in (None, *COMPRESSIONS):
            raise InvalidError(
                f"Parquet has no compression {self.compression!r}. "
                f"Choose from {', '.join(COMPRESSIONS)}."
            )

    @property
    def file_compression(self) -> None:
        return None

    def file_name(self, part: str) -> str:
        return f"{part}.parquet"

    def writer(self, file: BinaryIO) -> Writer:
        from mapreduce.formats.parquet.writer import ParquetWriter

        return ParquetWriter(file, self.columns, self.types, self.compression or "snappy")

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        return (pair_of(row) for _, row in read_pairs(Parquet(), file, name))
