"""The default output: a line of `key<TAB>value` for each record."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

from mapreduce.formats.base import FormatError, OutputFormat, Pair, Writer, read_pairs
from mapreduce.formats.lines import KeyValue, check_separator

if TYPE_CHECKING:
    import pyarrow as pa

ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
UNESCAPES = {escaped: plain for plain, escaped in ESCAPES.items()}
ESCAPE_TABLE = str.maketrans(ESCAPES)
ESCAPED = re.compile(r"\\[\\tnr]")


def text_of(item: Any) -> str:
    """Bytes pass through unchanged, once `encode` has been applied."""
    return item.decode("utf-8", "surrogateescape") if isinstance(item, bytes) else str(item)


def encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise FormatError(
            f"Cannot write {text[error.start : error.end][:20]!r}: it is half of a surrogate pair. "
            'Remove it, or set output_format = "typed".'
        ) from None


@dataclass(frozen=True)
class TextOutput(OutputFormat):
    """Keys and values as `str` shows them. One that is None is left out, with its separator.

    A record that would read back as another is refused, unless `escape` is set.
    """

    separator: str = "\t"
    escape: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_separator(self.separator)

    def writer(self, file: BinaryIO) -> Writer:
        return TextWriter(file, self)

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        pairs = read_pairs(KeyValue(self.separator, errors="surrogateescape"), file, name)
        return ((_unescape(k), _unescape(v)) for k, v in pairs) if self.escape else pairs


def _unescape(text: str) -> str:
    return ESCAPED.sub(lambda found: UNESCAPES[found[0]], text)


class TextWriter(Writer):
    """Checks and joins a whole batch at once, and goes record by record only when it must."""

    def __init__(self, file: BinaryIO, options: TextOutput) -> None:
        self.file = file
        self.separator = options.separator
        self.escape = options.escape
        self.value_marks = list(ESCAPES) if self.escape else ["\n", "\r"]
        self.key_marks = [*self.value_marks, self.separator[0]]

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        key_texts = plain_texts(keys, self.key_marks)
        value_texts = plain_texts(values, self.value_marks)
        if key_texts is None or value_texts is None:
            text = "".join(map(self._line, keys, values))
        else:
            parts = ["", self.separator, "", "\n"] * len(keys)
            parts[0::4], parts[2::4] = key_texts, value_texts
            text = "".join(parts)
        self.file.write(encode(text))

    def write_columns(self, keys: "pa.Array", values: "pa.Array") -> None:
        from mapreduce.formats import columns

        if len(keys) == 0:
            return
        fields = [
            (columns.as_bytes(column), marks)
            for column, marks in ((keys, self.key_marks), (values, self.value_marks))
            if column.null_count < len(column)
        ]
        if not fields or any(
            field is None or columns.holds_any(field, map(str.encode, marks))
            for field, marks in fields
        ):
            super().write_columns(keys, values)
        else:
            lines = columns.join_lines([field for field, _ in fields], self.separator.encode())
            self.file.write(lines)

    def _line(self, key: Any, value: Any) -> str:
        fields = [text_of(item) for item in (key, value) if item is not None]
        if self.escape:
            fields = [field.translate(ESCAPE_TABLE) for field in fields]
        line = self.separator.join(fields)
        if "\n" in line or "\r" in line:
            raise FormatError(
                f"The record with key {key!r:.80} holds a line end, so text output would turn it "
                'into two. Set output_format to "jsonl", "csv" or TextOutput(escape=True).'
            )
        if key is not None and (fields[0] + self.separator).find(self.separator) < len(fields[0]):
            raise FormatError(
                f"The key {key!r:.80} holds the separator {self.separator!r}, so text output would "
                'cut it short. Set output_format to "jsonl", "csv" or TextOutput(escape=True); '
                "or, to write a whole line as it is, yield (None, line)."
            )
        return line + "\n"


def plain_texts(items: Sequence[Any], marks: list[str]) -> Sequence[str] | None:
    """The items as text, or None if any needs a closer look."""
    try:
        joined = "".join(items)
    except TypeError:
        kinds = set(map(type, items))
        if type(None) in kinds:
            return None
        items = list(map(text_of if any(issubclass(k, bytes) for k in kinds) else str, items))
        joined = "".join(items)
    return None if any(mark in joined for mark in marks) else items
