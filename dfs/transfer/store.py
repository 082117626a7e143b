"""What a place that holds files must offer, and copying between any two such places."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

Pieces = Iterable[bytes]


class Entry(NamedTuple):
    path: str
    is_directory: bool
    size_bytes: int


class Store(ABC):
    """Paths are literal, and their names are separated by slashes."""

    @abstractmethod
    def look_up(self, many: list[str]) -> list[Entry | None]: ...

    @abstractmethod
    def children(self, folder: str) -> Iterable[Entry]:
        """By name."""

    def walk(self, folder: str) -> Iterator[Entry]:
        """Everything below a folder, parents first."""
        for entry in self.children(folder):
            yield entry
            if entry.is_directory:
                yield from self.walk(entry.path)

    @abstractmethod
    def read(self, many: list[str]) -> Iterator[Pieces]:
        """Each file's bytes. Finish one file before asking for the next."""

    @abstractmethod
    def write(self, files: Iterable[tuple[str, Pieces]], *, overwrite: bool) -> None:
        """Each file appears whole or not at all, and its missing parents are made."""

    @abstractmethod
    def make_folders(self, many: list[str]) -> None: ...

    def check_inside(self, top: str, many: list[str]) -> None:  # noqa: B027
        """Refuse paths below `top` that a write would follow out of it."""


def copy(
    source: Store,
    target: Store,
    plan: list[tuple[Entry, str]],
    *,
    overwrite: bool,
    watch: Callable[[Entry, str, Pieces], Pieces] = lambda entry, path, pieces: pieces,
) -> None:
    """Give each entry its planned path. Every file's bytes pass through `watch`."""
    files = [(entry, path) for entry, path in plan if not entry.is_directory]
    contents = zip(files, source.read([entry.path for entry, _ in files]), strict=True)
    target.write(
        ((path, watch(entry, path, pieces)) for (entry, path), pieces in contents),
        overwrite=overwrite,
    )
    # Last, so that a copy that fails leaves no empty tree in the way of the next try.
    target.make_folders([path for entry, path in plan if entry.is_directory])
