"""Where CSV records begin and end, given that a quoted field may hold line ends.

Counting quotes is not enough: in `5" disk` the quote is an ordinary character, because a quote
opens a field only as its first character. So whether a line continues a record depends on the whole
file before it. A scan sums up a slice as the state it ends in for each state it could start in,
which lets all slices be scanned at once.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate

from mapreduce.formats.base import END_OF_FILE, MAX_RECORD_BYTES, Source
from mapreduce.formats.splitting import OVERRUN_BYTES, TOO_LONG, Chunk

Records = tuple[list[int], list[bytes]]  # offsets, and the bytes of each record
Scan = tuple[bool, bool]  # whether a slice ends within quotes, by whether it starts within them

UNCLOSED = (
    "a quoted field opens in this record and never closes. "
    "Close the quote, or use Csv(quoted=False) if quotes mean nothing in this file."
)


def quietly(source: Source, start: int, end: int) -> Source:
    """Another part of the file, whose bad records are for another task to report."""
    return replace(source, start=start, end=end, scans=None, on_bad_record=lambda error: None)


class RecordFinder:
    def __init__(
        self, delimiter: str, skip_spaces: bool, chunks: Callable[[Source], Iterator[Chunk]]
    ) -> None:
        self.chunks = chunks
        mark = re.escape(delimiter.encode())
        spaces = rb" *+" if skip_spaces else b""
        # Every part may match nothing, so the search never fails and never backtracks.
        field = rb'%b(?:"[^"]*+(?:""[^"]*+)*+"?|)[^%b\r\n]*+' % (spaces, mark)
        self.record = re.compile(rb"%b(?:%b%b)*+(?:\r\n?|\n|\Z)" % (field, mark, field))

    def scan(self, source: Source) -> Scan:
        states = (False, True)
        for chunk in self.chunks(quietly(source, source.start, source.end)):
            if b'"' in chunk.raw:
                after = {state: self._cut(chunk.raw, state)[1] for state in set(states)}
                states = (after[states[0]], after[states[1]])
        return states

    def records(self, source: Source) -> Iterator[Records]:
        """The records that start in the slice, a chunk at a time."""
        within = self._starts_within_quotes(source)
        unfinished: _Unfinished | None = None
        for chunk in self.chunks(source):
            continued = within
            parts, within = self._cut(chunk.raw, continued)
            offsets = list(accumulate(map(len, parts), initial=chunk.offset + chunk.bom_bytes))
            offsets[0] = chunk.offset
            del offsets[-1]
            if continued:
                _, rest = offsets.pop(0), parts.pop(0)
                if unfinished:
                    unfinished.add(rest)
                    if parts or not within:
                        yield from unfinished.close(source)
                        unfinished = None
            if within and parts:
                unfinished = _Unfinished(offsets.pop(), parts.pop())
            if parts:
                yield offsets, parts
        if unfinished:
            yield from self._finish(unfinished, source)

    def _finish(self, unfinished: "_Unfinished", source: Source) -> Iterator[Records]:
        beyond = replace(quietly(source, source.end, END_OF_FILE), piece_bytes=OVERRUN_BYTES)
        for chunk in self.chunks(beyond) if source.end < END_OF_FILE else ():
            parts, within = self._cut(chunk.raw, True)
            unfinished.add(parts[0])
            if len(parts) > 1 or not within or unfinished.too_long:
                yield from unfinished.close(source)
                return
        source.reject(unfinished.offset, UNCLOSED)

    def _starts_within_quotes(self, source: Source) -> bool:
        if source.start == 0:
            return False
        within = False
        for scan in source.scans or [self.scan(quietly(source, 0, source.start))]:
            within = scan[within]
        return within

    def _cut(self, data: bytes, within: bool) -> tuple[list[bytes], bool]:
        """Whole lines cut at each record's end, and whether they end within quotes."""
        if b'"' not in data:
            return ([data], True) if within else (data.splitlines(keepends=True), False)
        # A quote in front restores the state. A line behind stands alone unless a quote is open.
        probe = b"\n."
        parts: list[bytes] = self.record.findall(b'"' * within + data + probe)[:-1]
        ends_within = parts[-1] != b"."
        excess = len(probe)
        while excess >= len(parts[-1]):
            excess -= len(parts.pop())
        parts[-1] = parts[-1][: len(parts[-1]) - excess]
        parts[0] = parts[0][within:]
        return parts, ends_within


class _Unfinished:
    """A record whose quoted field runs on into the next chunk."""

    def __init__(self, offset: int, data: bytes) -> None:
        self.offset = offset
        self.data = bytearray(data)

    @property
    def too_long(self) -> bool:
        return len(self.data) > MAX_RECORD_BYTES

    def add(self, data: bytes) -> None:
        if not self.too_long:
            self.data += data

    def close(self, source: Source) -> Iterator[Records]:
        if self.too_long:
            source.reject(self.offset, f"{TOO_LONG} A quote may have been left open.")
        else:
            yield [self.offset], [bytes(self.data)]
