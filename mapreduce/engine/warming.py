"""Run a small job once, so that forked tasks inherit every lazy import and kernel table."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from mapreduce.api import Job
from mapreduce.engine.run import run_task
from mapreduce.protocol import Assignment, InputFile, Partition, Position, Slice

TEXT = " ".join(f"w{number % 300}" for number in range(1000)).encode()


def warm_up() -> None:
    """Starts no thread and touches no file, so the process can fork afterwards."""
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Until then every
    # batch is mapped afresh, and page faults take a tenth of a task's time.
    bytes(8 << 20)
    spec, bundle = Job(_mapper, _reducer, combiner=_reducer).compile("in", "out", str)
    host = _MemoryHost()
    whole = Slice(InputFile("in", len(TEXT), 0), 0, len(TEXT))
    run_task(spec, bundle, Assignment("", "", 0, 0, 0, 1, 1, 1, slices=[whole]), host)
    shuffled = Partition("", "", 0, len(host.written), 0)
    run_task(spec, bundle, Assignment("", "", 1, 0, 0, 1, 0, 1, reads=[shuffled]), host)


def _mapper(offset: int, line: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in line.split()]


def _reducer(word: str, counts: Any) -> list[tuple[str, int]]:
    return [(word, sum(counts))]


class _MemoryHost:
    scratch = Path("/nonexistent")  # a job this small neither spills nor has side files
    written = b""

    def open_input(self, file: InputFile) -> BinaryIO:
        return BytesIO(TEXT)

    def open_partition(self, partition: Partition) -> BinaryIO:
        return BytesIO(self.written)

    @contextmanager
    def create_output(self, name: str = "") -> Iterator[BinaryIO]:
        yield (file := BytesIO())
        self.written = file.getvalue()

    create_partition = create_output

    def report(self, progress: float, position: Position, status: str | None = None) -> None:
        pass
