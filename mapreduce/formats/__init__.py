"""Input and output formats. A job names one, such as "csv", or gives an object with options."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from dfs.errors import InvalidError
from mapreduce.formats.base import (
    BadRecordError,
    FormatError,
    InputFormat,
    OutputFormat,
    Piece,
    Source,
    Writer,
)
from mapreduce.formats.compression import is_compressed
from mapreduce.formats.csv.reading import Csv
from mapreduce.formats.csv.writing import CsvOutput
from mapreduce.formats.custom import CustomInput, CustomOutput
from mapreduce.formats.files import WholeFiles
from mapreduce.formats.jsonl import JsonLines, JsonLinesOutput
from mapreduce.formats.lines import ByteLines, KeyValue, Lines
from mapreduce.formats.parquet import Parquet, ParquetOutput
from mapreduce.formats.text import TextOutput
from mapreduce.formats.typed import Typed, TypedOutput

__all__ = [
    "BadRecordError",
    "ByteLines",
    "Csv",
    "CsvOutput",
    "CustomInput",
    "CustomOutput",
    "FormatError",
    "InputFormat",
    "JsonLines",
    "JsonLinesOutput",
    "KeyValue",
    "Lines",
    "OutputFormat",
    "Parquet",
    "ParquetOutput",
    "Piece",
    "Source",
    "TextOutput",
    "Typed",
    "TypedOutput",
    "WholeFiles",
    "Writer",
    "input_format",
    "is_compressed",
    "output_format",
]

INPUT_FORMATS: dict[str, Callable[[], InputFormat]] = {
    "lines": Lines,
    "bytes": ByteLines,
    "keyvalue": KeyValue,
    "csv": Csv,
    "tsv": lambda: Csv("\t"),
    "jsonl": JsonLines,
    "parquet": Parquet,
    "files": WholeFiles,
    "typed": Typed,
}
OUTPUT_FORMATS: dict[str, Callable[[], OutputFormat]] = {
    "text": TextOutput,
    "csv": CsvOutput,
    "tsv": lambda: CsvOutput("\t"),
    "jsonl": JsonLinesOutput,
    "parquet": ParquetOutput,
    "typed": TypedOutput,
}

Format = TypeVar("Format")


def input_format(choice: str | InputFormat) -> InputFormat:
    return choice if isinstance(choice, InputFormat) else _named(choice, INPUT_FORMATS, "input")


def output_format(choice: str | OutputFormat) -> OutputFormat:
    return choice if isinstance(choice, OutputFormat) else _named(choice, OUTPUT_FORMATS, "output")


def _named(name: object, formats: Mapping[str, Callable[[], Format]], role: str) -> Format:
    if not isinstance(name, str) or name not in formats:
        raise InvalidError(
            f"{name!r} is not an {role} format. Choose from {', '.join(formats)}, "
            "or give an instance of a class in mapreduce.formats."
        )
    return formats[name]()
