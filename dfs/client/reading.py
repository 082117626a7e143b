"""Reading files: every byte is verified, and a read resumes on another replica."""

import bisect
import io
import itertools
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

from dfs import replica, wire
from dfs.client.datanodes import DataNodes
from dfs.errors import BlockMissingError, DfsError, InvalidError, UnavailableError


def read_span(
    datanodes: DataNodes, located: wire.LocatedBlock, start: int, end: int, path: str, base: int
) -> Iterator[bytes]:
    """Part of the block that starts at byte `base` of `path`."""
    block, nodes, asked_again = located.block, located.datanodes, False
    failures: dict[wire.Address, str] = {}
    while start < end:
        untried = [node for node in nodes if node not in failures]
        if not untried and not asked_again:  # replicas move, so the list may be out of date
            nodes, asked_again = datanodes.namenode.call(wire.Locate([block]))[0].datanodes, True
            failures.clear()
            continue
        if not untried:
            cause = "; ".join(f"{node.id}: {error}" for node, error in failures.items())
            raise BlockMissingError(
                f"{path}: cannot read bytes {base + start} to {base + block.size_bytes} "
                f"({cause or 'no live DataNode holds a good replica'}). "
                f"Restart any stopped DataNodes, then run `dfs fsck {path}`."
            )
        node, resumed_at = datanodes.rank(untried)[0], start
        try:
            for piece in datanodes.fetch(node, [wire.Span(block, start, end)]):
                start += len(piece)
                yield piece
        except (DfsError, OSError) as error:
            datanodes.blame(node, block, error)
            # A node that hangs up after some progress may only have tired of a slow reader.
            if start == resumed_at or not isinstance(error, UnavailableError):
                failures[node] = str(error)


def prefetch(datanodes: DataNodes, blocks: list[wire.LocatedBlock]) -> dict[str, bytes]:
    """Many small blocks by id, in one request for each node. Those that fail are left out."""
    by_node: dict[wire.Address, list[wire.Block]] = defaultdict(list)
    for located in blocks:
        if located.datanodes:
            by_node[datanodes.rank(located.datanodes)[0]].append(located.block)
    fetched = {}
    for node, wanted in by_node.items():
        with suppress(DfsError, OSError):
            pieces = datanodes.fetch(node, [replica.whole(block) for block in wanted])
            for block in wanted:
                count = replica.count_chunks(block.size_bytes)
                fetched[block.id] = b"".join(itertools.islice(pieces, count))
    return fetched


class FileReader(io.BufferedIOBase):
    """A seekable view of a file as it stood when it was opened."""

    mode = "rb"

    def __init__(self, datanodes: DataNodes, path: str, blocks: list[wire.LocatedBlock]) -> None:
        self.name = path
        self._datanodes = datanodes
        self._blocks = blocks
        self._starts = [0, *itertools.accumulate(each.block.size_bytes for each in blocks)]
        self.size = self._starts[-1]
        self._position = 0
        self._piece, self._piece_start = b"", 0
        self._ahead: Generator[bytes] | None = None  # what follows the piece
        self._window_bytes = 0

    def pieces(self, start: int = 0, end: int | None = None) -> Generator[bytes]:
        """A range of the file without copying it. This is the fastest way to read."""
        end = self.size if end is None else min(end, self.size)
        index = bisect.bisect_right(self._starts, start) - 1
        while start < end:
            base, stop = self._starts[index], min(end, self._starts[index + 1])
            located = self._blocks[index]
            yield from read_span(
                self._datanodes, located, start - base, stop - base, self.name, base
            )
            start, index = stop, index + 1

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise InvalidError(f"{self.name}: cannot seek to before the start of the file.")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        left = max(self.size - self._position, 0)
        size = left if size is None or size < 0 else min(size, left)
        first = self.read1(size)
        if len(first) == size:
            return first
        result = io.BytesIO()
        result.write(first)
        while result.tell() < size:
            result.write(self.read1(size - result.tell()))
        return result.getvalue()

    def read1(self, size: int = -1) -> bytes:
        size = replica.CHUNK_BYTES if size < 0 else size
        offset = self._load(size)
        data = self._piece[offset : offset + size]
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while data := self.read1(len(view) - filled):
            view[filled : filled + len(data)] = data
            filled += len(data)
        return filled

    def peek(self, size: int = 0) -> bytes:
        offset = self._load(1)
        return self._piece[offset : offset + 512]  # `readline` scans this for each line

    def close(self) -> None:
        self._ahead = None
        super().close()

    def _load(self, wanted_bytes: int) -> int:
        """Make the piece cover the position, and return the position's offset in it."""
        if self.closed:
            raise InvalidError(f"{self.name}: the file is closed.")
        offset = self._position - self._piece_start
        if 0 <= offset < len(self._piece):
            return offset
        if self._position >= self.size or wanted_bytes == 0:
            return len(self._piece)
        in_sequence = offset == len(self._piece)
        piece = next(self._ahead, None) if self._ahead and in_sequence else None
        if piece is None:
            # Ask for little after a seek, and for more the longer reading stays in sequence.
            grown_bytes = min(4 * self._window_bytes, 64 << 20) if in_sequence else 0
            self._window_bytes = max(wanted_bytes, grown_bytes, replica.CHUNK_BYTES)
            self._piece = b""
            self._ahead = self.pieces(self._position, self._position + self._window_bytes)
            piece = next(self._ahead)
        self._piece, self._piece_start = piece, self._position
        return 0
