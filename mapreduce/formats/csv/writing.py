"""Writing CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import repeat
from types import SimpleNamespace
from typing import Any, BinaryIO

from mapreduce.formats.base import OutputFormat, Pair, Writer, read_pairs
from mapreduce.formats.csv.reading import Csv, check_delimiter
from mapreduce.formats.rows import Layout, pair_of
from mapreduce.formats.text import encode, plain_texts, text_of


@dataclass(frozen=True)
class CsvOutput(OutputFormat):
    """A row for each record: the key's fields, then the value's."""

    delimiter: str = ","
    _: KW_ONLY
    header: bool = True
    columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_delimiter(self.delimiter)

    def writer(self, file: BinaryIO) -> Writer:
        return CsvWriter(file, self)

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        reader = Csv(
            self.delimiter, header=self.header, columns=self.columns, errors="surrogateescape"
        )
        return (pair_of(row) for _, row in read_pairs(reader, file, name))


class CsvWriter(Writer):
    def __init__(self, file: BinaryIO, options: CsvOutput) -> None:
        self.file = file
        self.options = options
        self.layout: Layout | None = None
        self.header_line = ""
        if options.columns is not None:
            self._write_header(options.columns)

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        if not keys:
            return
        if self.layout is None:
            self.layout = Layout(keys[0], values[0], self.options.columns)
            if self.options.columns is None:
                self._write_header(self.layout.names)
        columns, delimiter = self.layout.columns(keys, values), self.options.delimiter
        texts = [plain_texts(column, [delimiter, '"', "\n", "\r"]) for column in columns]
        if all(texts):
            lines = list(map(delimiter.join, zip(*filter(None, texts), strict=True)))
        else:
            lines = self._lines(zip(*map(_cells, columns), strict=True))
        # Without quotes, a reader would take some rows for a blank one or a second header.
        filler = delimiter + " \t\v\f"
        if self.header_line in lines or not all(map(str.strip, lines, repeat(filler))):
            for index, row in enumerate(zip(*map(_cells, columns), strict=True)):
                if lines[index] == self.header_line or not lines[index].strip(filler):
                    [lines[index]] = self._lines([row], quote_all=True)
        self.file.write(encode("\n".join(lines) + "\n"))

    def _write_header(self, names: Sequence[str]) -> None:
        if self.options.header:
            [self.header_line] = self._lines([names])
            self.file.write(encode(self.header_line + "\n"))

    def _lines(self, rows: Iterable[Sequence[Any]], quote_all: bool = False) -> list[str]:
        lines: list[str] = []
        # The csv module is sure to quote both CR and LF only when both end its lines.
        csv.writer(
            SimpleNamespace(write=lines.append),
            delimiter=self.options.delimiter,
            lineterminator="\r\n",
            quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
        ).writerows(rows)
        return [line[:-2] for line in lines]


def _cells(column: Sequence[Any]) -> Sequence[Any]:
    if bytes not in set(map(type, column)):
        return column
    return [None if item is None else text_of(item) for item in column]
