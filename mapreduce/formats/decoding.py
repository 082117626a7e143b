"""Turning bytes into text, for every format that reads text."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

from dfs.errors import InvalidError
from mapreduce.formats.base import PIECE_BYTES, BadRecordError, InputFormat, Source
from mapreduce.formats.splitting import Chunk, line_chunks

# In these, the byte of a line end or a quote can also be part of another character.
STATEFUL_ENCODINGS = ("iso2022", "hz", "utf-7")


def undecodable(error: UnicodeDecodeError, encoding: str) -> str:
    return (
        f"cannot decode {error.object[error.start : error.end]!r} as {encoding}. Name the file's "
        "encoding with --encoding (such as latin-1 or utf-16), or pass --errors replace or "
        "--errors surrogateescape."
    )


@dataclass(frozen=True, kw_only=True)
class TextFormat(InputFormat):
    encoding: str = "utf-8-sig"
    errors: str = "strict"

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
            codecs.lookup_error(self.errors)
        except LookupError as error:
            raise InvalidError(
                f"Cannot decode text: {error}. Use an encoding such as utf-8 or latin-1, "
                "and for errors one of strict, replace, ignore and surrogateescape."
            ) from None

    def with_decoding(self, encoding: str | None, errors: str | None) -> Self:
        return replace(self, encoding=encoding or self.encoding, errors=errors or self.errors)

    @property
    def splittable(self) -> bool:
        return not self.transcoded

    @property
    def transcoded(self) -> bool:
        """Whether lines can be found only after the file is turned into UTF-8, as with UTF-16."""
        name = codecs.lookup(self.encoding).name
        if name.startswith("utf-8"):
            return False
        return name.startswith(STATEFUL_ENCODINGS) or '\r\n"'.encode(name) != b'\r\n"'

    @property
    def chunk_encoding(self) -> str:
        """The encoding of what `chunks` yields."""
        name = codecs.lookup(self.encoding).name
        return "utf-8" if self.transcoded or name == "utf-8-sig" else name

    def chunks(self, source: Source) -> Iterator[Chunk]:
        if self.transcoded:
            source = replace(
                source, file=io.BufferedReader(_AsUtf8(source.file, source.name, self))
            )
        return line_chunks(source, strip_bom=self.chunk_encoding == "utf-8")

    def decode(self, data: bytes) -> str:
        return data.decode(self.chunk_encoding, self.errors)

    def decode_record(self, data: bytes, offset: int, source: Source) -> str | None:
        """The text of the record at `offset`, or None if it is bad and may be skipped."""
        try:
            return self.decode(data)
        except UnicodeDecodeError as error:
            source.reject(offset + error.start, undecodable(error, self.chunk_encoding))
            return None

    def decode_lines(self, chunk: Chunk, source: Source) -> tuple[list[int], list[str]]:
        """The offset and the text of each line that can be decoded."""
        try:
            return chunk.offsets, self.decode(chunk.data).split("\n")[:-1]
        except UnicodeDecodeError:
            pass
        offsets, lines = [], []
        for offset, data in zip(chunk.offsets, chunk.raw.splitlines(), strict=True):
            line = self.decode_record(data, offset or chunk.bom_bytes, source)
            if line is not None:
                offsets.append(offset)
                lines.append(line)
        return offsets, lines


class _AsUtf8(io.RawIOBase):
    def __init__(self, file: BinaryIO, name: str, text_format: TextFormat) -> None:
        self.file = file
        self.name = name
        self.encoding = text_format.encoding
        self.decoder = codecs.getincrementaldecoder(self.encoding)(text_format.errors)
        self.read_bytes = 0
        self.ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        while not (count := self.ready.readinto(buffer)):
            data = self.file.read(PIECE_BYTES)
            self.read_bytes += len(data)
            text = self._decode(data)
            if not data and not text:
                break
            self.ready = io.BytesIO(text.encode("utf-8", "surrogateescape"))
        return count

    def _decode(self, data: bytes) -> str:
        try:
            return self.decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            offset = self.read_bytes - len(error.object) + error.start
            raise BadRecordError(self.name, offset, undecodable(error, self.encoding)) from None
        except UnicodeError as error:
            problem = f"{error}. Name the byte order, as in --encoding utf-16-le."
            raise BadRecordError(self.name, 0, problem) from None
