"""Gathers records into Parquet row groups. Only tasks import this module."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from mapreduce.formats.base import FormatError, Writer
from mapreduce.formats.columns import CONVERSION_ERRORS, column_of
from mapreduce.formats.rows import Layout

GROUP_ROWS = 128 << 10
GROUP_BYTES = 32 << 20  # cuts a group of very wide rows short


class ParquetWriter(Writer):
    """The first row group fixes each column's type."""

    def __init__(
        self,
        file: BinaryIO,
        names: Sequence[str] | None,
        types: Mapping[str, Any],
        compression: str,
    ) -> None:
        self.file = file
        self.names = names
        self.types = types
        self.compression = compression
        self.layout: Layout | None = None
        self.pending: list[pa.Table] = []
        self.pending_rows = self.pending_bytes = 0
        # Arrow writes a footer when its writer is dropped, so it never gets the real file.
        self.buffer = _Outbox()
        self.parquet: pq.ParquetWriter | None = None

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        if keys:
            layout = self.layout = self.layout or Layout(keys[0], values[0], self.names)
            self._add(layout, list(map(column_of, layout.names, layout.columns(keys, values))))

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        if len(keys) == 0:
            return
        layout = self.layout = self.layout or Layout(keys[0].as_py(), values[0].as_py(), self.names)
        columns = []
        for side, column in ((layout.key, keys), (layout.value, values)):
            is_struct = pa.types.is_struct(column.type)
            if side.kind is None and not is_struct:
                columns.append(column)
            elif is_struct and not column.null_count and side.fields == tuple(column.type.names):
                columns += column.flatten()
            elif side.kind is not type(None) or column.null_count < len(column):
                super().write_columns(keys, values)
                return
        self._add(layout, columns)

    def finish(self) -> None:
        if self.pending_rows:
            self._write_group()
        (self.parquet or self._open(pa.schema([]))).close()
        self.buffer.move_to(self.file)

    def _add(self, layout: Layout, columns: list[pa.Array]) -> None:
        if unknown := [name for name in self.types if name not in layout.names]:
            raise FormatError(
                f"ParquetOutput(types=...) names {unknown[0]!r}. Choose from {layout.names}."
            )
        table = pa.table(list(map(self._declared, layout.names, columns)), layout.names)
        self.pending.append(table)
        self.pending_rows += len(table)
        self.pending_bytes += table.nbytes
        while self.pending_rows >= GROUP_ROWS or self.pending_bytes >= GROUP_BYTES:
            self._write_group()

    def _declared(self, name: str, column: pa.Array) -> pa.Array:
        # One type whether the records came as objects or as columns.
        usual = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
        try:
            return column.cast(self.types.get(name) or usual.get(column.type, column.type))
        except (*CONVERSION_ERRORS, ValueError) as error:
            raise _misfit(error) from None

    def _write_group(self) -> None:
        try:
            earlier = [self.parquet.schema.empty_table()] if self.parquet else []
            table = pa.concat_tables(earlier + self.pending, promote_options="permissive")
            self.parquet = self.parquet or self._open(table.schema)
            group = table.slice(0, GROUP_ROWS).cast(self.parquet.schema).combine_chunks()
            self.parquet.write_table(group)
        except CONVERSION_ERRORS as error:
            raise _misfit(error) from None
        self.buffer.move_to(self.file)
        rest = table.slice(GROUP_ROWS)
        self.pending, self.pending_rows = [rest], len(rest)
        self.pending_bytes = rest.nbytes if len(rest) else 0

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        return pq.ParquetWriter(self.buffer, schema, compression=self.compression)


def _misfit(error: Exception) -> FormatError:
    return FormatError(
        f"A Parquet column holds one type, and these records do not fit it ({error}). Declare it, "
        'as in ParquetOutput(types={"value": "float64"}), or set output_format = "typed".'
    )


class _Outbox(io.BytesIO):
    def move_to(self, file: BinaryIO) -> None:
        file.write(self.getvalue())
        self.seek(0)
        self.truncate()
