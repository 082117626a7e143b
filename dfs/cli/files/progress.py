"""A bar with the rate, for a transfer that takes long enough to wonder about."""

import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dfs.transfer.store import Pieces

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_S = 0.5


class Meter:
    """Draws on stderr, and only if that is a terminal. A total of 0 is unknown."""

    def __init__(self, total_bytes: int, *, quiet: bool = False) -> None:
        self._total_bytes, self._done_bytes = total_bytes, 0
        self._draws = sys.stderr.isatty() and not quiet
        self._started = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def count(self, pieces: Pieces) -> Pieces:
        return self._count(pieces) if self._draws else pieces

    def _count(self, pieces: Pieces) -> Iterator[bytes]:
        for piece in pieces:
            yield piece
            self._done_bytes += len(piece)
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=self._done_bytes)
            elif time.monotonic() - self._started > QUIET_S:
                self._start()

    def _start(self) -> None:
        from rich import console, progress  # slow to import, and most transfers are over by now

        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.DownloadColumn(binary_units=True),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task("", total=self._total_bytes or None, completed=self._done_bytes)
        self._bar.start()
