"""Writing files. Nothing is visible until an upload is published, and then all of it is."""

import io
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec

from dfs import paths, wire
from dfs.client.batches import batches, json_bytes
from dfs.client.sending import PendingBlock, Sender
from dfs.errors import DfsError, ExistsError, InvalidError, IsDirectoryError, StorageError
from dfs.net.namenode import NameNodeLink, new_id
from dfs.replica import CHUNK_BYTES
from dfs.settings import parse_size

if TYPE_CHECKING:
    from dfs.client.client import Client

Mode = Literal["create", "overwrite", "append"]
RENEW_EVERY_S = 10


class FileWriter(io.BufferedIOBase):
    """Cuts a file into blocks. Closing it ends the file, but publishes nothing."""

    mode = "wb"

    def __init__(self, upload: "Upload", file: wire.NewFile) -> None:
        self.name = file.path
        self._upload, self._file = upload, file
        self._blocks: list[PendingBlock] = []
        self._chunks: list[bytes] = []
        self._block_bytes = 0  # in `_chunks`
        self._partial = bytearray()  # less than a chunk
        self._position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        if self.closed:
            raise InvalidError(f"{self.name}: the file is closed.")
        view = memoryview(data).cast("B")
        if not isinstance(data, bytes):
            data = view
        done = 0
        while done < len(view):
            chunk_bytes = min(CHUNK_BYTES, self._file.block_size_bytes - self._block_bytes)
            part = data[done : done + chunk_bytes - len(self._partial)]
            done += len(part)
            if len(part) == chunk_bytes:
                self._add_chunk(bytes(part))
                continue
            self._partial += part
            if len(self._partial) == chunk_bytes:
                self._add_chunk(bytes(self._partial))
        self._position += done
        return done

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        if self._partial:
            self._add_chunk(bytes(self._partial))
        if self._chunks:
            self._end_block()

    def __del__(self) -> None:
        """A writer that is dropped sends nothing more."""

    def describe(self) -> wire.NewFile:
        stored = [block.stored for block in self._blocks if block.stored]
        if sum(each.block.size_bytes for each in stored) != self._position:
            raise StorageError(f"{self.name}: an earlier write failed. Write the file again.")
        return msgspec.structs.replace(self._file, blocks=stored)

    def _add_chunk(self, chunk: bytes) -> None:
        self._partial.clear()
        self._chunks.append(chunk)
        self._block_bytes += len(chunk)
        if self._block_bytes == self._file.block_size_bytes:
            self._end_block()

    def _end_block(self) -> None:
        is_full = self._block_bytes == self._file.block_size_bytes
        block = PendingBlock(self.name, self._chunks, self._block_bytes, self._file.replication)
        self._chunks, self._block_bytes = [], 0
        if is_full and not self._blocks:
            self._upload.check_target(self._file)
        self._blocks.append(block)
        self._upload.send(block, alone=is_full)


class Upload:
    """Files that appear together. As a context manager it publishes, or aborts on an exception.

    Given an `upload_id`, it writes under a lease that someone else keeps and publishes.
    """

    def __init__(self, client: "Client", upload_id: str | None = None) -> None:
        self._client = client
        self._id = upload_id or new_id()
        self._borrowed = upload_id is not None
        self._sender = Sender(client.namenode, client.datanodes, self._id)
        self._writers: list[FileWriter] = []
        self._leased = False
        self._ended = threading.Event()
        weakref.finalize(self, self._ended.set)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.abort()
        else:
            self.publish()

    def create(
        self,
        path: str,
        mode: Mode = "create",
        *,
        replication: int | None = None,
        block_size_bytes: int | str | None = None,
        owner: str | None = None,
        permission: int = 0o644,
    ) -> FileWriter:
        """Missing parents are made. An append takes the file's own settings, or creates it."""
        path = paths.normalize(path)
        existing = self._client.stat_many([path])[0] if mode == "append" else None
        if existing and not existing.is_directory:
            replication, block_size_bytes = existing.replication, existing.block_size_bytes
        if replication is None:
            replication = self._client.defaults().replication
        if block_size_bytes is None:
            block_size_bytes = self._client.defaults().block_size_bytes
        elif isinstance(block_size_bytes, str):
            block_size_bytes = parse_size(block_size_bytes)
        if not 1 <= replication <= wire.MAX_REPLICATION:
            raise InvalidError(f"{path}: replication must be from 1 to {wire.MAX_REPLICATION}.")
        if not 1 <= block_size_bytes <= wire.MAX_BLOCK_BYTES:
            raise InvalidError(f"{path}: a block holds from 1 byte to 256 MiB.")
        file = wire.NewFile(path, [], replication, block_size_bytes, mode, owner, permission)
        if existing:
            file = msgspec.structs.replace(file, appends_to=existing.id)
        self._writers.append(FileWriter(self, file))
        return self._writers[-1]

    def check_target(self, file: wire.NewFile) -> None:
        """Refuse a long upload early. Publishing makes the check that counts."""
        existing = None if self._borrowed else self._client.stat_many([file.path])[0]
        if existing and existing.is_directory:
            raise IsDirectoryError(f"{file.path}: Is a directory")
        if existing and file.mode == "create":
            raise ExistsError(f"{file.path}: File exists")

    def send(self, block: PendingBlock, *, alone: bool) -> None:
        if self._ended.is_set():
            return
        if not self._leased and not self._borrowed:
            self._leased = True
            arguments = (self._client.namenode, self._id, self._ended)
            threading.Thread(target=_keep_lease, args=arguments, daemon=True).start()
        self._sender.add(block, alone=alone)

    def finish(self) -> list[wire.NewFile]:
        """Close every file, and wait until its blocks are durable."""
        for writer in self._writers:
            writer.close()
        self._sender.wait()
        return [writer.describe() for writer in self._writers]

    def publish(self) -> None:
        if self._ended.is_set():
            raise InvalidError("This upload has already ended.")
        try:
            *earlier, last = _paginate(self._id, self.finish())
            for page in earlier:
                self._client.namenode.call(page)
            self._client.namenode.call(wire.Publish(last))
        except BaseException:
            self.abort()
            raise
        self._end()

    def abort(self) -> None:
        if self._leased and not self._ended.is_set():
            with suppress(DfsError):  # if this fails, the lease runs out
                self._client.namenode.call_once(wire.Abort(self._id))
        self._end()

    def _end(self) -> None:
        self._ended.set()
        self._writers = []


def _keep_lease(namenode: NameNodeLink, upload: str, ended: threading.Event) -> None:
    while not ended.wait(min(RENEW_EVERY_S, namenode.timing.lease_s / 3)):
        with suppress(DfsError):
            namenode.call_once(wire.RenewLease(upload))


def _paginate(upload: str, files: list[wire.NewFile]) -> list[wire.Stage]:
    def parts() -> Iterator[wire.NewFile]:
        for file in files:
            for number, blocks in enumerate(list(batches(file.blocks, json_bytes)) or [[]]):
                yield msgspec.structs.replace(file, blocks=blocks, continues=number > 0)

    pages = list(batches(parts(), json_bytes)) or [[]]
    return [wire.Stage(upload, number, page) for number, page in enumerate(pages)]
