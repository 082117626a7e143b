"""Open files and transactions. A file that its writer did not finish is never published."""

import dis
import io
import logging
import sys
import threading
import traceback
from typing import Any

from fsspec.compression import compr
from fsspec.transaction import Transaction

from dfs import wire
from dfs.client import Client
from dfs.client.writing import Mode
from dfs.errors import InvalidError

log = logging.getLogger(__name__)

BUFFER_BYTES = 64 << 10  # the standard buffers make line-sized calls ten times cheaper


class ReadFile(io.BufferedReader):
    def __init__(self, fs: Any, file: wire.LocatedFile, details: dict[str, Any]) -> None:
        super().__init__(fs.client.reader(file), BUFFER_BYTES)
        self.size = file.status.size_bytes
        self.fs, self.path, self.details = fs, file.status.path, details
        self._file = file

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadFile, (self.fs, self._file, self.details), self.tell()

    def __setstate__(self, position: int) -> None:
        self.seek(position)


class Batch:
    """Files that appear together. Several threads may write them."""

    def __init__(self, client: Client) -> None:
        self.upload = client.upload()
        self.lock = threading.Lock()
        self.unfinished: list[str] = []

    def commit(self) -> None:
        if self.unfinished:
            self.upload.abort()
            raise InvalidError(
                f"{self.unfinished[0]}: its writing failed or it was not closed, "
                "so nothing was published."
            )
        self.upload.publish()

    def discard(self) -> None:
        self.upload.abort()


class AtomicTransaction(Transaction):  # type: ignore[misc]
    """Unlike fsspec's own, it publishes all of its files in one step."""

    def __init__(self, fs: Any, **kwargs: Any) -> None:
        super().__init__(fs, **kwargs)
        self.batch = Batch(fs.client)

    def complete(self, commit: bool = True) -> None:
        self.files.append(self.batch)
        super().complete(commit)


class WriteFile(io.BufferedWriter):
    def __init__(self, raw: "RawWriter") -> None:
        super().__init__(raw, BUFFER_BYTES)
        self.path, self.commit, self.discard = raw.name, raw.batch.commit, raw.batch.discard


class RawWriter(io.RawIOBase):
    """With `autocommit`, closing it publishes its batch."""

    mode = "wb"
    _is_open = False

    def __init__(
        self,
        batch: Batch,
        path: str,
        mode: Mode,
        compression: str | None,
        autocommit: bool,
        **layout: Any,
    ) -> None:
        self.name = path
        self.batch, self._autocommit = batch, autocommit
        self._earlier_error = sys.exception()
        self._dropped = self._failed = False
        with batch.lock:
            self._writer = batch.upload.create(path, mode, **layout)
            batch.unfinished.append(path)
        self._stream = compr[compression](self._writer, mode="w")
        self._is_open = True

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._stream.tell())

    def write(self, data: Any) -> int:
        try:
            with self.batch.lock:
                return int(self._stream.write(data))
        except BaseException:
            self._failed = True
            raise

    def close(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        super().close()
        if self._dropped:
            log.warning("%s was not written, because it was never closed.", self.name)
            return  # no request is safe during garbage collection, so the lease runs out instead
        if sys.exception() not in (None, self._earlier_error) and _with_block_is_failing():
            if self._autocommit:
                self.batch.discard()
            return
        if not self._failed:
            with self.batch.lock:
                self._stream.close()
                self._writer.close()
                self.batch.unfinished.remove(self.name)
        if self._autocommit:
            self.batch.commit()

    def __del__(self) -> None:
        self._dropped = True
        self.close()

    def _dealloc_warn(self, wrapper: object) -> None:
        """A buffer or text wrapper that is dropped unclosed calls this, and then `close`."""
        self._dropped = True


def _with_block_is_failing() -> bool:
    """Whether a caller is leaving a `with` block by an exception.

    Text mode, `fsspec.open` and pandas wrap a file and only call its `close`, so `__exit__` cannot
    tell. Nor can the current exception alone: an `except` clause may close a finished file.
    """
    return any(
        dis.opname[frame.f_code.co_code[frame.f_lasti]] == "WITH_EXCEPT_START"
        for frame, _ in traceback.walk_stack(sys._getframe())
    )
