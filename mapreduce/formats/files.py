"""Each file as one record."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass

from mapreduce.formats.base import MAX_RECORD_BYTES, ListPiece, Piece, Source
from mapreduce.formats.decoding import TextFormat, undecodable
from mapreduce.formats.splitting import TOO_LONG


@dataclass(frozen=True, kw_only=True)
class WholeFiles(TextFormat):
    """`(the file's URL, its text)`, or its bytes if `binary`. Line ends are kept as they are."""

    binary: bool = False

    @property
    def splittable(self) -> bool:
        return False

    def pieces(self, source: Source) -> Iterator[Piece]:
        buffer = io.BytesIO()
        while block := source.file.read(source.piece_bytes):
            buffer.write(block)
            if buffer.tell() > MAX_RECORD_BYTES:
                source.reject(0, TOO_LONG)
                return
        data = buffer.getvalue()
        try:
            contents = data if self.binary else codecs.decode(data, self.encoding, self.errors)
        except UnicodeDecodeError as error:
            offset = len(data) - len(error.object) + error.start  # the codec may drop a BOM first
            source.reject(offset, undecodable(error, error.encoding))
        else:
            yield ListPiece([source.name], [contents], [0], ("file", "contents"))
