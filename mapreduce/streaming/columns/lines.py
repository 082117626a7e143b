"""From lines to columns and back."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapreduce.api.phases import Indices, Pairs
from mapreduce.engine.columnar import keys
from mapreduce.engine.columnar.pairs import pairs_of, weights
from mapreduce.engine.columnar.words import layout
from mapreduce.formats import FormatError
from mapreduce.streaming.key_specs import KeySpec

LF = ord("\n")
BLOCK_BYTES = 1 << 20


class Fields:
    """Where the fields are in lines that each end in one LF and hold no CR."""

    def __init__(self, data: bytes, separator: bytes) -> None:
        self.data, self._width = data, len(separator)
        if self._width > 1:
            # A CR cannot occur otherwise, so it can stand where each separator starts.
            data, separator = data.replace(separator, b"\r".ljust(self._width)), b"\r"
        codes = np.frombuffer(data, np.uint8)
        self._marks = np.flatnonzero((codes == separator[0]) | (codes == LF))
        self._last_marks = np.flatnonzero(codes[self._marks] == LF)
        self._first_marks = np.append(0, self._last_marks[:-1] + 1)
        self.ends = self._marks[self._last_marks]
        self.starts = np.append(0, self.ends[:-1] + 1)

    def end_of(self, field: int) -> Indices:
        """Fields count from 1. One that a line lacks starts and ends at the line's end."""
        marks: Indices = np.minimum(self._first_marks + (field - 1), self._last_marks)
        return self._marks[marks]

    def start_of(self, field: int) -> Indices:
        if field == 1:
            return self.starts
        return np.minimum(self.end_of(field - 1) + self._width, self.ends)

    def span(self, spec: KeySpec) -> tuple[Indices, Indices]:
        starts = np.minimum(self.start_of(spec.first_field) + (spec.first_byte - 1), self.ends)
        if not spec.last_field:
            return starts, self.ends
        if spec.last_byte:
            ends = self.start_of(spec.last_field) + spec.last_byte
        else:
            ends = self.end_of(spec.last_field)
        return starts, ends.clip(starts, self.ends)

    def column(self, starts: Indices, ends: Indices) -> pa.Array:
        """A stretch of each line."""
        # Seen as one column, the data alternates between a stretch and the gap after it.
        bounds = np.empty(2 * len(starts), np.int32)
        bounds[0::2], bounds[1::2] = starts, ends
        return _binary(bounds, self.data).take(np.arange(0, len(bounds), 2, dtype=np.int32))


def cut_pairs(data: bytes, separator: bytes, key_fields: int) -> Pairs:
    fields = Fields(data, separator)
    return pairs_of(
        fields.column(fields.starts, fields.end_of(key_fields)),
        fields.column(fields.start_of(key_fields + 1), fields.ends),
    )


def cut_after_tab(data: bytes) -> Pairs:
    fields = Fields(data, b"\t")
    middles = fields.end_of(1) + 1
    return pairs_of(fields.column(fields.starts, middles), fields.column(middles, fields.ends + 1))


def uncut(data: bytes) -> Pairs:
    """A key for each line, and empty values."""
    lines = _lines(data)
    return pairs_of(lines, pa.repeat(b"", len(lines)))


def fold(data: bytes) -> tuple[bytes, pa.Array]:
    """The distinct lines, and how many times each occurs."""
    encoded = _lines(data).dictionary_encode()
    times = np.bincount(encoded.indices.to_numpy()).astype(np.int32)
    return _content(encoded.dictionary), pa.array(times)


def unfold(lines: pa.Array, pairs: Pairs) -> Iterator[bytes]:
    """Each row's line as many times as it occurred, in blocks of moderate size."""
    times = weights(pairs)
    if times is None or times.max() == 1:
        yield _content(lines)
        return
    blocks = np.cumsum(np.diff(layout(lines)[0]).astype(np.int64) * times) // BLOCK_BYTES
    for start, end in pairwise([0, *np.flatnonzero(np.diff(blocks)) + 1, len(lines)]):
        yield _content(pc.binary_repeat(lines[start:end], times[start:end].astype(np.int64)))


def read_partitions(printed: bytes, count: int, partitions: int) -> Indices:
    """What a partitioner script printed for `count` lines."""
    lines = _lines(printed) if printed else pa.array([], pa.binary())
    if len(lines) != count:
        raise FormatError(
            f"The partitioner printed {len(lines):,} lines for {count:,}. "
            "It must print one number for each line that it reads."
        )
    encoded = lines.dictionary_encode()
    answers = [answer.strip() for answer in encoded.dictionary.to_pylist()]
    for answer in answers:
        if not (answer.isdigit() and len(answer) < 10 and int(answer) < partitions):
            raise FormatError(
                f"The partitioner printed {answer.decode(errors='replace')!r:.80}, "
                f"but the reducers are numbered 0 to {partitions - 1}."
            )
    chosen: Indices = np.array(list(map(int, answers)), np.int64)[encoded.indices.to_numpy()]
    return chosen


def joined(*parts: pa.Array | bytes) -> bytes:
    """The parts of the first row, then those of the second, and so on."""
    return _content(keys.join(*parts))


def _content(column: pa.Array) -> bytes:
    return layout(column)[1].tobytes()


def _lines(data: bytes) -> pa.Array:
    """Each with its LF, which the last may lack."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8)[:-1] == LF) + 1
    return _binary(np.concatenate([[0], ends, [len(data)]]), data)


def _binary(bounds: NDArray[np.integer], data: bytes) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
