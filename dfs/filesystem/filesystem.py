"""The half of the filesystem that moves bytes. Bulk calls share their requests."""

import io
import time
from collections.abc import Iterable, Iterator
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.core import get_compression
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import isfilelike

from dfs.client.writing import Mode
from dfs.errors import DfsError, ExistsError, InvalidError
from dfs.filesystem import selection
from dfs.filesystem.files import AtomicTransaction, Batch, RawWriter, ReadFile, WriteFile
from dfs.filesystem.namespace import Namespace, describe
from dfs.transfer.cluster import ClusterStore
from dfs.transfer.local import LocalStore
from dfs.transfer.store import Entry, Pieces, copy

MODES: dict[str, Mode] = {"wb": "overwrite", "xb": "create", "ab": "append"}


class DfsFileSystem(Namespace):
    """With no arguments it reaches `DFS_URL` with `DFS_TOKEN`, or else the cluster in `DFS_HOME`.

    Every call that writes takes `replication` and `block_size_bytes`.
    """

    transaction_type = AtomicTransaction

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: Any = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if "b" not in mode or mode == "rb":
            return super().open(path, mode, compression=compression, **kwargs)
        # fsspec would wrap the file in a compressor that never closes it.
        path = self._strip_protocol(path)
        return self._open(path, mode, compression=get_compression(path, compression), **kwargs)

    def _open(
        self,
        path: str,
        mode: str = "rb",
        autocommit: bool = True,
        compression: str | None = None,
        **kwargs: Any,
    ) -> ReadFile | WriteFile:
        if mode == "rb":
            file = next(self.client.locate([path]))
            return ReadFile(self, file, describe(file.status))
        if mode not in MODES:
            raise InvalidError(f"{path}: a file opens with mode r, w, x or a, not {mode!r}.")
        if mode == "xb" and self.exists(path):
            raise ExistsError(f"{path}: File exists")
        batch = self.transaction.batch if self._intrans else Batch(self.client)
        autocommit = autocommit and not self._intrans
        raw = RawWriter(batch, path, MODES[mode], compression, autocommit, **_layout(kwargs))
        return WriteFile(raw)

    def touch(self, path: str, truncate: bool = True, **kwargs: Any) -> None:
        if truncate or not self.exists(path):
            self.pipe_file(path, b"", **kwargs)
        else:
            now_ms = time.time_ns() // 1_000_000
            self.client.set_attributes(self._strip_protocol(path), modified_ms=now_ms)

    # Bytes in memory

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **kwargs: Any
    ) -> bytes:
        with self.client.open(self._strip_protocol(path)) as reader:
            start, end, _ = slice(start, end).indices(reader.size)
            return _join(reader.pieces(start, end))

    def cat(
        self, path: Any, recursive: bool = False, on_error: str = "raise", **kwargs: Any
    ) -> Any:
        found = selection.select(
            self, self._store, path, recursive, keep_missing=on_error != "raise"
        )
        many = [entry.path for entry in found]
        if not selection.is_many(path) and many == [self._strip_protocol(path)]:
            return self.cat_file(path, **kwargs)
        many = [entry.path for entry in found if not entry.is_directory]
        contents: dict[str, Any] = {}
        try:
            if not kwargs.keys() & {"start", "end"}:
                for status, pieces in self.client.read_many(many):
                    contents[status.path] = _join(pieces)
        except DfsError:
            if on_error == "raise":
                raise
        for each in many[len(contents) :]:  # one at a time, to tell which of them fail
            try:
                contents[each] = self.cat_file(each, **kwargs)
            except DfsError as error:
                if on_error == "raise" or isinstance(error, ConnectionError):
                    raise
                if on_error == "return":
                    contents[each] = error
        return contents

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **kwargs: Any) -> None:
        self.pipe({path: value}, mode=mode, **kwargs)

    def pipe(self, path: Any, value: Any = None, mode: str = "overwrite", **kwargs: Any) -> None:
        contents = path if isinstance(path, dict) else {path: value}
        files = ((self._strip_protocol(name), [data]) for name, data in contents.items())
        self._target(kwargs).write(files, overwrite=_overwrites(mode))

    # Copying

    def put_file(self, lpath: Any, rpath: str, callback: Any = None, **kwargs: Any) -> None:
        self.put([lpath], [rpath], callback=_OneFile(callback), **kwargs)

    def put(
        self,
        lpath: Any,
        rpath: Any,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        source, target = (LocalFileSystem(), LocalStore(), lpath), self._target(kwargs)
        _copy(source, (self, target, rpath), recursive, maxdepth, callback, kwargs)

    def get_file(
        self, rpath: str, lpath: Any = None, callback: Any = None, outfile: Any = None, **_: Any
    ) -> None:
        if outfile is None and not isfilelike(lpath):
            return self.get([rpath], [lpath], callback=_OneFile(callback))
        with self.client.open(self._strip_protocol(rpath)) as reader:
            for piece in _count(Callback.as_callback(callback), reader.size, reader.pieces()):
                (lpath if outfile is None else outfile).write(piece)
        return None

    def get(
        self,
        rpath: Any,
        lpath: Any,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        target = LocalFileSystem(), LocalStore(), lpath
        _copy((self, self._store, rpath), target, recursive, maxdepth, callback, kwargs)

    def cp_file(self, path1: str, path2: str, **kwargs: Any) -> None:
        self.copy([path1], [path2], **kwargs)

    def copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        target = self, self._target(kwargs), path2
        _copy((self, self._store, path1), target, recursive, maxdepth, DEFAULT_CALLBACK, kwargs)

    def _target(self, options: dict[str, Any]) -> ClusterStore:
        if self._intrans:
            return _TransactionStore(self, **_layout(options))
        return ClusterStore(self.client, **_layout(options))


class _TransactionStore(ClusterStore):
    """Leaves publishing to the filesystem's transaction."""

    def __init__(self, filesystem: DfsFileSystem, **layout: Any) -> None:
        super().__init__(filesystem.client, **layout)
        self._filesystem = filesystem

    def write(self, files: Iterable[tuple[str, Pieces]], *, overwrite: bool) -> None:
        for path, pieces in files:
            with self._filesystem.open(path, "wb" if overwrite else "xb", **self.layout) as file:
                file.writelines(pieces)


class _OneFile(Callback):  # type: ignore[misc]
    """A bulk call's callback counts files. This hands the bytes of the only file to `child`."""

    def __init__(self, child: Callback | None) -> None:
        super().__init__()
        self._child = Callback.as_callback(child)

    def branched(self, *_: Any, **__: Any) -> Callback:
        return self._child


def _copy(
    source: Any,
    target: Any,
    recursive: bool,
    maxdepth: int | None,
    callback: Callback,
    options: dict[str, Any],
) -> None:
    def watch(entry: Entry, path: str, pieces: Pieces) -> Iterator[bytes]:
        with callback.branched(entry.path, path) as child:
            yield from _count(child, entry.size_bytes, pieces)
        callback.relative_update(1)

    plan = selection.plan_copies(source, target, recursive, maxdepth)
    callback.set_size(sum(not entry.is_directory for entry, _ in plan))
    overwrite = _overwrites(options.get("mode", "overwrite"))
    copy(source[1], target[1], plan, overwrite=overwrite, watch=watch)


def _count(callback: Callback, size_bytes: int, pieces: Pieces) -> Iterator[bytes]:
    callback.set_size(size_bytes)
    for piece in pieces:
        yield piece
        callback.relative_update(len(piece))


def _join(pieces: Pieces) -> bytes:
    """Unlike `bytes.join`, this never holds a large file twice."""
    joined = io.BytesIO()
    joined.writelines(pieces)
    return joined.getvalue()


def _overwrites(mode: str) -> bool:
    if mode not in ("overwrite", "create"):
        raise InvalidError(f"The mode must be 'overwrite' or 'create', not {mode!r}.")
    return mode == "overwrite"


def _layout(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in ("replication", "block_size_bytes") if name in options}
