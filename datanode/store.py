"""Replicas on disk: one file each, named for its block.

A replica is stored in this order: write it under `incoming`, sync it, rename it into `replicas`,
sync that folder, and only then acknowledge. One found corrupt moves to `corrupt`, where it stays
until the NameNode has proof that it is not needed.
"""

import errno
import itertools
import os
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from datanode.ledger import Ledger
from dfs import replica, wire
from dfs.disk import Disk
from dfs.errors import ChecksumError, DfsError, NotFoundError, StorageError
from dfs.heartbeat import Replica

_BLOCK_ID = re.compile(r"[0-9a-f]{32}")


class Store:
    def __init__(self, folder: Path, disk: Disk) -> None:
        self.replicas = folder / "replicas"
        self.ledger = Ledger()
        self._corrupt, self._incoming = folder / "corrupt", folder / "incoming"
        self._disk = disk
        self._names = threading.Lock()  # a file's name changes together with its ledger entry
        self._arriving: set[str] = set()  # renamed, but not yet durable
        self._numbers = itertools.count()
        self._syncs = ThreadPoolExecutor(8, "sync")
        for each in (self.replicas, self._corrupt, self._incoming):
            disk.make_folder(each)
        for unfinished in [*self._incoming.iterdir(), *folder.glob("*.new")]:
            disk.remove(unfinished)
        for each in (folder, self.replicas):
            disk.sync(each)  # an earlier process may have died before it could
        self.ledger.add(self._sizes(self._corrupt, self._list(self._corrupt)), corrupt=True)
        self.rescan()

    def receive(self, stream: replica.Readable, blocks: Sequence[wire.Block | None]) -> int:
        """Verify and store a replica of each block, or of whichever one the stream holds for None.

        Returns their copy number once all are durable.
        """
        written: dict[Path, wire.Block] = {}
        try:
            for expected in blocks:
                block, table = replica.read_preamble(stream, expected)
                path = self._incoming / str(next(self._numbers))
                written[path] = block
                chunks = replica.read_chunks(stream, replica.whole(block), table)
                self._disk.write(
                    path, itertools.chain([replica.make_preamble(block, table)], chunks)
                )
            # Syncs that wait together share the file system's journal commit.
            list((self._syncs.map if len(blocks) > 1 else map)(self._disk.sync, written))
            return self._install(written)
        except BaseException as error:
            self._discard(written)
            if isinstance(error, OSError) and not isinstance(error, DfsError):
                raise StorageError(f"cannot store a replica: {error.strerror or error}") from None
            raise

    def require(self, block_ids: Iterable[str]) -> None:
        for block_id in block_ids:
            if not self.ledger.has_good(block_id):
                raise NotFoundError(f"it has no good replica of block {block_id}")

    def send(self, span: wire.Span) -> Iterator[bytes]:
        """The preamble and the span's chunks, as they are on disk. The reader verifies them."""
        try:
            with self._disk.open(self.replicas / span.block.id) as file:
                wanted = replica.preamble_bytes(span.block.size_bytes)
                # Padding a file that was cut short makes that a checksum failure for the reader.
                yield file.read(wanted).ljust(wanted, b"\xff")
                file.seek(replica.chunk_range(span).start, os.SEEK_CUR)
                for offset in replica.chunk_range(span):
                    wanted = replica.chunk_bytes(span.block, offset)
                    yield file.read(wanted).ljust(wanted, b"\xff")
        except OSError:
            self.verify(span.block.id)  # the reader sees only a dropped connection
            raise

    def verify(self, block_id: str, expected: wire.Block | None = None) -> int:
        """Read a replica through and act on what is found. Returns its size, or 0 if it is bad."""
        held = self.ledger.get(block_id)
        if not held or held.corrupt:
            return 0
        try:
            with self._disk.open(self.replicas / block_id) as file:
                block, table = replica.read_preamble(file, expected)
                if block.id != block_id:
                    raise ChecksumError("the file holds another block")
                deque(replica.read_chunks(file, replica.whole(block), table), maxlen=0)
        except ChecksumError:
            self._quarantine(held)
        except FileNotFoundError:
            self._forget_if_absent(block_id)
        except OSError as error:
            if error.errno == errno.EIO:  # being out of descriptors, say, proves nothing
                self._distrust(held)
        else:
            with self._names:
                if self.ledger.get(block_id) == held:  # a crash can leave what this one replaced
                    self._discard([self._corrupt / block_id])
            return block.size_bytes
        return 0

    def delete(self, order: Replica, session: str) -> None:
        with self._names:
            if order.block_id not in self._arriving and self.ledger.withdraw(order, session):
                self._disk.remove(self.replicas / order.block_id)
                self._disk.remove(self._corrupt / order.block_id)

    def rescan(self) -> None:
        """Notice replicas that someone removed, or put back."""
        on_disk = self._list(self.replicas)
        for block_id in set(self.ledger.block_ids()) - on_disk:
            self._forget_if_absent(block_id)
        with self._names:
            unlisted = itertools.filterfalse(self.ledger.has_good, on_disk)
            self.ledger.add(self._sizes(self.replicas, set(unlisted) - self._arriving))

    def _install(self, written: dict[Path, wire.Block]) -> int:
        block_ids = [block.id for block in written.values()]
        try:
            with self._names:
                self._arriving.update(block_ids)
                for path, block in written.items():
                    self._disk.rename(path, self.replicas / block.id)
            self._disk.sync(self.replicas)
            with self._names:
                for held in filter(None, map(self.ledger.get, block_ids)):
                    if held.corrupt:
                        self._disk.remove(self._corrupt / held.block_id)
                return self.ledger.add({b.id: b.size_bytes for b in written.values()})
        except OSError:
            # A sync that failed once proves nothing by passing later, so the files must go.
            self._discard(self.replicas / b for b in block_ids if not self.ledger.has_good(b))
            raise
        finally:
            self._arriving.difference_update(block_ids)

    def _discard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(OSError):  # the error that led here is the one to report
                self._disk.remove(path)

    def _distrust(self, held: Replica) -> None:
        """Have it replaced. The fault may pass, so the file stays where a rescan will find it."""
        with self._names:
            if self.ledger.get(held.block_id) == held:
                self.ledger.mark_corrupt(held)

    def _quarantine(self, held: Replica) -> None:
        with self._names:
            if self.ledger.get(held.block_id) == held and held.block_id not in self._arriving:
                self.ledger.mark_corrupt(held)
                with suppress(OSError):
                    self._disk.rename(self.replicas / held.block_id, self._corrupt / held.block_id)

    def _forget_if_absent(self, block_id: str) -> None:
        with self._names:
            held = self.ledger.get(block_id)
            folder = self._corrupt if held and held.corrupt else self.replicas
            if held and not (folder / block_id).exists():
                self.ledger.remove(block_id)

    def _list(self, folder: Path) -> set[str]:
        return set(filter(_BLOCK_ID.fullmatch, os.listdir(folder)))

    def _sizes(self, folder: Path, block_ids: set[str]) -> dict[str, int]:
        sizes = {}
        for block_id in sorted(block_ids):
            with suppress(FileNotFoundError):
                sizes[block_id] = replica.data_bytes(os.stat(f"{folder}/{block_id}").st_size)
        return sizes
