"""An attempt's stdout and stderr, kept within a limit."""

from contextlib import suppress
from pathlib import Path

MAX_LOG_BYTES = 1 << 20
TAIL_BYTES = 64 << 10
HEAD_BYTES = MAX_LOG_BYTES - TAIL_BYTES - 100  # leaves room for the line about the gap


class CappedLog:
    """Keeps the start of the output and its end, where a crash explains itself.

    The file only ever grows, so it can be followed. A silent attempt leaves no file.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen_bytes = 0
        self._tail = b""

    def write(self, data: bytes) -> None:
        room = max(0, HEAD_BYTES - self._seen_bytes)
        self._seen_bytes += len(data)
        self._append(data[:room])
        self._tail = (self._tail + data[room:])[-TAIL_BYTES:]

    def close(self) -> None:
        dropped = self._seen_bytes - HEAD_BYTES - len(self._tail)
        if dropped > 0:
            self._append(f"\n[{dropped:,} bytes left out: a task's log holds 1 MiB]\n".encode())
        self._append(self._tail)

    def _append(self, data: bytes) -> None:
        if data:
            # A full disk costs this log, not the helper and all its other tasks.
            with suppress(OSError), self._path.open("ab") as file:
                file.write(data)
