"""A socket's timeout notices silence. This notices a sender that only trickles."""

import io
import time
from typing import Any

LEAST_BYTES = 64 << 10  # that a sender must bring for each timeout's worth of waiting


class PacedReader(io.RawIOBase):
    """Only time spent waiting for the sender counts, so a reader may be as slow as it likes."""

    def __init__(self, source: io.RawIOBase, timeout_s: float) -> None:
        self._source = source
        self.restart(timeout_s)

    def restart(self, timeout_s: float) -> None:
        self._timeout_s, self._received_bytes, self._waited_s = timeout_s, 0, 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if self._waited_s > self._timeout_s:
            raise TimeoutError("timed out")  # a socket's own words, by which cheroot knows it
        started = time.monotonic()
        size_bytes = self._source.readinto(buffer)
        self._received_bytes += size_bytes or 0
        # Capped, so that a pause of this process is not blamed on the sender.
        self._waited_s += min(time.monotonic() - started, self._timeout_s / 4)
        if self._received_bytes >= LEAST_BYTES:
            self.restart(self._timeout_s)
        return size_bytes

    def close(self) -> None:
        self._source.close()
        super().close()
