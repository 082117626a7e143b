"""Read a binary column eight bytes at a time, as numbers that sort as the bytes do."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.uint64]

CACHED_ROWS = 1 << 17

_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def stretches(count: int) -> list[slice]:
    """Work that goes a stretch of rows at a time stays in the cache, and needs little memory."""
    return [slice(start, min(start + CACHED_ROWS, count)) for start in range(0, count, CACHED_ROWS)]


def layout(strings: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """The offsets, from 0, and the bytes of a binary column."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, strings.offset * 4)
    content = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    return (bounds - bounds[0] if bounds[0] else bounds), content


class Words:
    def __init__(self, strings: pa.Array) -> None:
        bounds, content = layout(strings)
        self._starts, self.lengths = bounds[:-1], np.diff(bounds)
        padded = np.concatenate([content, np.zeros(8, np.uint8)])
        self._at_each_byte = np.ndarray(len(content) + 1, ">u8", padded.data, strides=(1,))

    def at(self, depth: int, rows: NDArray[Any] | slice = slice(None)) -> Numbers:
        """Bytes past a string's end read as zero."""
        starts, lengths = self._starts[rows], self.lengths[rows]
        if depth:
            starts, lengths = starts + np.minimum(lengths, depth), lengths - depth
        words = self._at_each_byte[starts.astype(np.int64)].astype(np.uint64)
        words &= _FIRST_BYTES.take(lengths, mode="clip")
        return words

    def leading(self, depth: int, rows: NDArray[Any]) -> tuple[Numbers, int]:
        """The first eight bytes from `depth` on in which some rows differ, and where those are."""
        longest, found = self.lengths[rows].max(), np.empty(len(rows), np.uint64)
        while True:
            for part in stretches(len(rows)):
                found[part] = self.at(depth, rows[part].astype(np.int64))
            shared_bytes = (64 - int(found.min() ^ found.max()).bit_length()) // 8
            if not shared_bytes or depth + shared_bytes >= longest:
                return found, depth
            depth += shared_bytes
