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
from mapreduce.formats.lines import ByteLines, KeyValue, Lines
from mapreduce.formats.text import TextOutput

__all__ = [
    "BadRecordError",
    "ByteLines",
    "FormatError",
    "InputFormat",
    "KeyValue",
    "Lines",
    "OutputFormat",
    "Piece",
    "Source",
    "TextOutput",
    "Writer",
    "input_format",
    "is_compressed",
    "output_format",
]

INPUT_FORMATS: dict[str, Callable[[], InputFormat]] = {
    "lines": Lines,
    "bytes": ByteLines,
    "keyvalue": KeyValue,
}
OUTPUT_FORMATS: dict[str, Callable[[], OutputFormat]] = {
    "text": TextOutput,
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
