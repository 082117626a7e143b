"""Which lines belong to a slice: those whose first byte lies in it.

A line ends at LF, CRLF or CR. Unlike in Hadoop, a line that starts exactly on a boundary belongs
to the later slice.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mapreduce.formats.base import MAX_RECORD_BYTES, Source

LINE_END = re.compile(rb"\r\n?|\n")
# A slice's last line may end on another DataNode, so fetch little beyond the slice.
OVERRUN_BYTES = 4096
TOO_LONG = (
    f"the record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB. "
    "Check that the input format suits the file."
)


@dataclass(frozen=True)
class Chunk:
    """Whole lines with their line ends, which only a file's last line may lack."""

    offset: int
    raw: bytes
    bom_bytes: int = 0  # dropped from before `raw`

    @property
    def end(self) -> int:
        return self.offset + self.bom_bytes + len(self.raw)

    @cached_property
    def data(self) -> bytes:
        """The lines, each ending in one LF."""
        data = self.raw
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return data if data.endswith(b"\n") else data + b"\n"

    @cached_property
    def offsets(self) -> list[int]:
        """Where in the file each line starts."""
        from mapreduce.formats.columns import line_offsets

        offsets: list[int] = line_offsets(self).tolist()
        return offsets


def line_chunks(source: Source, strip_bom: bool = True) -> Iterator[Chunk]:
    for offset, raw in _whole_lines(source):
        if offset > 0 or not strip_bom or not raw.startswith(codecs.BOM_UTF8):
            yield Chunk(offset, raw)
        elif rest := raw.removeprefix(codecs.BOM_UTF8):
            yield Chunk(0, rest, len(codecs.BOM_UTF8))


def _whole_lines(source: Source) -> Iterator[tuple[int, bytes]]:
    # The byte before the slice belongs to a line that is not ours, even if it is that line's end.
    offset = max(source.start - 1, 0)
    discarding = source.start > 0
    if source.file.seekable():
        source.file.seek(offset)
    pending = b""
    while offset < source.end:
        wanted = min(source.piece_bytes, max(source.end - offset, OVERRUN_BYTES))
        # Doubling keeps a very long line from being copied once per read.
        wanted = min(max(wanted, len(pending)), MAX_RECORD_BYTES + 2 - len(pending))
        fresh = source.file.read(wanted)
        data = pending + fresh
        if not data:
            return
        last = _after_last_line(data) if fresh else len(data)
        if len(data) > MAX_RECORD_BYTES and not discarding and _first_line_too_long(data):
            source.reject(offset, TOO_LONG)
            discarding = True
        if last == 0:
            pending = data[-1:] if discarding else data
            offset += len(data) - len(pending)
            continue
        first = _after_line(data, 0) if discarding else 0
        discarding = False
        if offset + last > source.end:
            last = _after_line(data, source.end - offset - 1)
        if first < last:
            yield offset + first, data[first:last]
        pending = data[last:]
        offset += last


def _first_line_too_long(data: bytes) -> bool:
    return all(data.find(end, 0, MAX_RECORD_BYTES + 1) < 0 for end in (b"\n", b"\r"))


def _after_line(data: bytes, index: int) -> int:
    """Where the line that holds `data[index]` stops."""
    found = LINE_END.search(data, index)
    return found.end() if found else len(data)


def _after_last_line(data: bytes) -> int:
    # A final CR may be the first half of a CRLF.
    after_lf = data.rfind(b"\n") + 1
    return max(after_lf, data.rfind(b"\r", after_lf, len(data) - 1) + 1)
