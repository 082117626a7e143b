"""Any storage that fsspec knows, as a `Store`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import fsspec

from dfs.errors import DfsError, InvalidError, NotFoundError
from dfs.transfer.store import Entry, Pieces, Store

PIECE_BYTES = 8 << 20


class RemoteStore(Store):
    def __init__(self, url: str) -> None:
        self._made: set[str] = set()
        try:
            self._filesystem, self.path = fsspec.url_to_fs(url)
        except (ValueError, ImportError) as error:  # an unknown scheme, or its package is missing
            raise InvalidError(f"{url}: {error}") from None

    def look_up(self, many: list[str]) -> list[Entry | None]:
        return [self._look_up(path) for path in many]

    def children(self, folder: str) -> Iterable[Entry]:
        with _blaming(folder):
            entries = sorted(map(_entry, self._filesystem.ls(folder, detail=True)))
        # Some stores list a folder inside itself, and a web page may link to anything.
        inside = f"{folder.rstrip('/')}/" if folder else ""
        return [entry for entry in entries if entry.path.startswith(inside)]

    def read(self, many: list[str]) -> Iterator[Pieces]:
        return map(self._read, many)

    def write(self, files: Iterable[tuple[str, Pieces]], *, overwrite: bool) -> None:
        for path, pieces in files:
            if parent := path.rpartition("/")[0]:
                self.make_folders([parent])
            # Outside a transaction, fsspec keeps what was written before a failure.
            with (
                _blaming(path),
                self._filesystem.transaction,
                self._filesystem.open(path, "wb") as file,
            ):
                for piece in pieces:
                    file.write(piece)

    def make_folders(self, many: list[str]) -> None:
        for path in sorted(set(many) - self._made):
            top = path.partition("/")[0]  # a bucket, which a typing error must not create
            if top and not self._look_up(top):
                raise NotFoundError(f"{top}: No such file or directory")
            with _blaming(path):
                self._filesystem.makedirs(path, exist_ok=True)
            self._made.add(path)

    def _look_up(self, path: str) -> Entry | None:
        try:
            with _blaming(path):
                return _entry(self._filesystem.info(path))._replace(path=path)
        except FileNotFoundError:
            return None

    def _read(self, path: str) -> Iterator[bytes]:
        with _blaming(path), self._filesystem.open(path, "rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece


def _entry(info: dict[str, Any]) -> Entry:
    return Entry(info["name"].rstrip("/"), info["type"] == "directory", info.get("size") or 0)


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    """Each storage library has errors of its own, such as for missing credentials."""
    try:
        yield
    except (DfsError, OSError):
        raise
    except Exception as error:
        raise DfsError(f"{path}: {type(error).__name__}: {error}") from error
