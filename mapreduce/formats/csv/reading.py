"""Reading CSV and TSV."""

import csv
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import chain, islice, repeat, tee
from operator import contains
from string import whitespace
from typing import Any, NamedTuple

from dfs.errors import InvalidError
from mapreduce.formats.base import END_OF_FILE, MAX_RECORD_BYTES, FormatError, Piece, Source, refuse
from mapreduce.formats.csv.pieces import ListsPiece, TablePiece
from mapreduce.formats.csv.records import RecordFinder, Records, Scan
from mapreduce.formats.decoding import TextFormat
from mapreduce.formats.splitting import OVERRUN_BYTES, Chunk

USUAL_DELIMITERS = ",;\t|"


def check_delimiter(delimiter: str) -> None:
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InvalidError(
            f"Cannot use {delimiter!r} as a delimiter. Give one ASCII character, such as ';'."
        )


class Header(NamedTuple):
    names: list[str] | None
    last_offset: int  # the records up to this one are not data


@dataclass(frozen=True)
class Csv(TextFormat):
    """`(byte offset, row)`. A row is a dict by column name, or a list if there are no names.

    Fields are text unless `types` converts them, so that no task guesses differently from another.
    """

    delimiter: str = ","
    _: KW_ONLY
    header: bool = True
    columns: Sequence[str] | None = None  # in place of the header's names
    types: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)
    skip_rows: int = 0  # above the header, blank ones included
    skip_spaces: bool | None = None  # after a delimiter; must be chosen if the header has them
    quoted: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_delimiter(self.delimiter)
        if self.skip_rows < 0:
            raise InvalidError(f"skip_rows is {self.skip_rows}. Give 0 or more.")
        if self.types and not self.header and self.columns is None:
            raise InvalidError("Csv(types=...) needs column names. Give columns, or a header.")

    @property
    def needs_scan(self) -> bool:
        return self.quoted and self.splittable

    def scan(self, source: Source) -> Scan | None:
        if not self.can_split(source.name):
            return None
        return self._finder.scan(source)

    def pieces(self, source: Source) -> Iterator[Piece]:
        csv.field_size_limit(MAX_RECORD_BYTES)
        records = self._records(source)
        if source.end == END_OF_FILE and source.start == 0:
            records, top = tee(records)  # a decompressed file cannot be read twice
        else:
            top = self._records(Source(source.file, source.name, piece_bytes=OVERRUN_BYTES))
        header = self._header(top, replace(source, on_bad_record=refuse))
        del top  # or `tee` would keep every record for it
        if header is None:
            return
        for offsets, raws in records:
            first = bisect_right(offsets, header.last_offset)
            offsets, raws = offsets[first:], raws[first:]
            piece = self._parse_all(offsets, raws, header) or self._parse_each(
                offsets, raws, header, source
            )
            if piece:
                yield piece

    @property
    def _finder(self) -> RecordFinder:
        return RecordFinder(self.delimiter, bool(self.skip_spaces), self.chunks)

    def _records(self, source: Source) -> Iterator[Records]:
        if self.quoted:
            return self._finder.records(source)
        return ((chunk.offsets, chunk.raw.splitlines(True)) for chunk in self.chunks(source))

    def _reader(self, texts: Iterable[str]) -> Iterator[list[Any]]:
        return csv.reader(
            texts,
            delimiter=self.delimiter,
            quotechar='"' if self.quoted else None,
            skipinitialspace=bool(self.skip_spaces),
            strict=True,
        )

    @property
    def _filler(self) -> bytes:
        """What blank rows are made of."""
        return (whitespace + self.delimiter).encode()

    def _header(self, top: Iterator[Records], source: Source) -> Header | None:
        """None if the file ends first. A bad header is never skipped."""
        records = (record for batch in top for record in zip(*batch, strict=True))
        last_offset = max((offset for offset, _ in islice(records, self.skip_rows)), default=-1)
        names = None if self.columns is None else list(self.columns)
        if self.header:
            for offset, raw in records:
                if raw.strip(self._filler):
                    last_offset = offset
                    names = names or self._names(raw, offset, source)
                    break
            else:
                return None
        if missing := [column for column in self.types if column not in (names or ())]:
            raise FormatError(
                f"{source.name}: there is no column {missing[0]!r}, only {names}. Check the "
                "spelling in Csv(types=...), or set skip_rows if the header is further down."
            )
        return Header(names, last_offset)

    def _names(self, raw: bytes, offset: int, source: Source) -> list[str]:
        row = self._row(raw, offset, source) or []
        if self.skip_spaces is None and row[1:] and all(cell[:1] == " " for cell in row[1:]):
            raise FormatError(
                f"{source.name}: a space follows each delimiter in the header. Drop such spaces "
                "with Csv(skip_spaces=True), or keep them in the fields with skip_spaces=False."
            )
        names = [cell.strip() for cell in row]
        while names and not names[-1]:
            names.pop()  # spreadsheets save columns that were only ever formatted
        others = [mark for mark in USUAL_DELIMITERS if mark != self.delimiter]
        if len(names) == 1 and (mark := next((m for m in others if m in names[0]), None)):
            raise FormatError(
                f"{source.name}: the header is the one column {names[0]!r:.80}. Use "
                f"Csv({mark!r}) if that separates the fields, skip_rows if this is not the "
                "header, or else give columns."
            )
        if repeated := [column for column, count in Counter(names).items() if count > 1]:
            raise FormatError(
                f"{source.name}: the header names the column {repeated[0]!r} twice. Give the "
                "names with Csv(columns=[...]), or set header=False if the first row is data."
            )
        return names

    def _parse_all(self, offsets: list[int], raws: list[bytes], header: Header) -> Piece | None:
        """The usual case, without a Python call per record. None if any needs a closer look."""
        names = header.names
        if not raws or not all(map(bytes.strip, raws, repeat(self._filler))):
            return None
        try:
            if not names:
                return ListsPiece(offsets, list(self._rows(raws)), offsets)
            columns = self._columns(raws, len(names))
            if not columns or all(map(contains, columns, names)):  # perhaps a second header
                return None
            for index, convert in self._converters(header):
                columns[index] = [convert(cell) if cell else None for cell in columns[index]]
        except (csv.Error, ValueError, ArithmeticError):
            return None
        return TablePiece(offsets, names, columns)

    def _rows(self, raws: list[bytes]) -> Iterator[list[Any]]:
        return self._reader(
            map(bytes.decode, raws, repeat(self.chunk_encoding), repeat(self.errors))
        )

    def _columns(self, raws: list[bytes], width: int) -> list[Sequence[Any]] | None:
        """None unless every record has `width` fields."""
        data = b"".join(raws)
        if self.skip_spaces or (self.quoted and b'"' in data):
            rows = list(self._rows(raws))
            if set(map(len, rows)) != {width}:
                return None
            cells = list(chain.from_iterable(rows))
            return [cells[index::width] for index in range(width)]
        # Each line end becomes a cell of its own, which shows whether the rows line up.
        text = self.decode(Chunk(0, data).data).replace("\n", f"{self.delimiter}\n{self.delimiter}")
        cells = text.split(self.delimiter)[:-1]
        if cells[width :: width + 1] != ["\n"] * len(raws):
            return None
        return [cells[index :: width + 1] for index in range(width)]

    def _parse_each(
        self, offsets: list[int], raws: list[bytes], header: Header, source: Source
    ) -> Piece:
        kept, rows = [], []
        filler, converters = self._filler, self._converters(header)
        for offset, raw in zip(offsets, raws, strict=True):
            if not raw.strip(filler):
                continue
            if (row := self._row(raw, offset, source)) is None:
                continue
            if header.names and (problem := self._fit(row, raw, header.names, converters)):
                source.reject(offset, problem)
            else:
                kept.append(offset)
                rows.append(row)
        if header.names:
            return TablePiece(kept, header.names, list(zip(*rows, strict=True)))
        return ListsPiece(kept, rows, kept)

    def _converters(self, header: Header) -> list[tuple[int, Callable[[str], Any]]]:
        names = header.names or []
        return [(names.index(name), convert) for name, convert in self.types.items()]

    def _row(self, raw: bytes, offset: int, source: Source) -> list[Any] | None:
        text = self.decode_record(raw, offset, source)
        try:
            return None if text is None else next(self._reader([text]))
        except csv.Error:
            source.reject(
                offset,
                f"text follows a closing quote in {text!r:.80}. Double the quotes within a quoted "
                "field, check the delimiter, or use Csv(quoted=False) if quotes mean nothing here.",
            )
            return None

    def _fit(
        self,
        row: list[Any],
        raw: bytes,
        names: list[str],
        converters: list[tuple[int, Callable[[str], Any]]],
    ) -> str | None:
        """Trim and convert a row in place, or say what is wrong with it."""
        if len(row) < len(names) or any(row[len(names) :]):
            return (
                f"expected {len(names)} fields, as in {names!r:.80}, but found {len(row)}: "
                f"{row!r:.80}. Check the delimiter and the quotes, or use Csv(skip_rows=N) if the "
                "header is further down."
            )
        del row[len(names) :]
        if self.header and row == names and len(names) > 1 and b'"' not in raw:
            return "this row repeats the header. Remove it, or quote its fields if it is data."
        for index, convert in converters:
            try:
                row[index] = convert(row[index]) if row[index] else None
            except (ValueError, ArithmeticError) as error:
                return (
                    f"cannot convert {row[index]!r:.80} in column {names[index]!r} ({error}). "
                    "Correct it, or give Csv(types=...) a function that reads it."
                )
        return None
