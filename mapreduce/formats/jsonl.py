"""JSON Lines: one JSON value on each line."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from mapreduce.formats.base import (
    FormatError,
    ListPiece,
    OutputFormat,
    Pair,
    Piece,
    Source,
    Writer,
    read_pairs,
)
from mapreduce.formats.decoding import TextFormat
from mapreduce.formats.rows import pair_of

if TYPE_CHECKING:
    import pyarrow as pa


class JsonPiece(ListPiece):
    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import batch_of

        rows = self.value_list
        if set(map(type, rows)) != {dict}:
            return batch_of(["value"], [rows])
        names = list({name: None for row in rows for name in row})
        return batch_of(names, ([row.get(name) for row in rows] for name in names))


@dataclass(frozen=True)
class JsonLines(TextFormat):
    """`(byte offset, value)`. Blank lines are skipped."""

    def pieces(self, source: Source) -> Iterator[Piece]:
        decode = msgspec.json.Decoder().decode
        for chunk in self.chunks(source):
            offsets, lines = self.decode_lines(chunk, source)
            try:
                values = list(map(decode, lines))
            except (ValueError, RecursionError):
                offsets, values = _parse_each(offsets, lines, source)
            if values:
                yield JsonPiece(offsets, values, offsets)


def _parse_each(
    offsets: list[int], lines: list[str], source: Source
) -> tuple[list[int], list[Any]]:
    """With the standard parser, which is slower but also reads the NaN that Python writes."""
    kept, values = [], []
    for offset, line in zip(offsets, lines, strict=True):
        if not line.strip():
            continue
        try:
            values.append(json.loads(line))
        except (ValueError, RecursionError) as error:
            source.reject(
                offset,
                f"{line[:60]!r} is not JSON ({error}). JSON Lines has one whole value on each "
                'line; to parse whole documents, set input_format = "files".',
            )
        else:
            kept.append(offset)
    return kept, values


@dataclass(frozen=True)
class JsonLinesOutput(OutputFormat):
    """`{"key": ..., "value": ...}` on each line. A dict with the key None is written as it is."""

    def writer(self, file: BinaryIO) -> Writer:
        return JsonLinesWriter(file)

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        return (pair_of(row) for _, row in read_pairs(JsonLines(), file, name))


class JsonLinesWriter(Writer):
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.encoder = msgspec.json.Encoder(enc_hook=_plain)

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        rows = [
            value if key is None and isinstance(value, dict) else {"key": key, "value": value}
            for key, value in zip(keys, values, strict=True)
        ]
        try:
            data = self.encoder.encode_lines(rows)
            if b"null" in data:  # which is also what msgspec makes of NaN and infinity
                json.dumps(msgspec.to_builtins(rows, enc_hook=_plain), allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise FormatError(
                f"A record cannot be written as JSON ({error}). "
                'Convert it, or set output_format = "typed".'
            ) from None
        self.file.write(data)


def _plain(item: Any) -> Any:
    if hasattr(item, "tolist"):  # numpy's numbers and arrays
        return item.tolist()
    raise TypeError(f"JSON has no {type(item).__name__}")
