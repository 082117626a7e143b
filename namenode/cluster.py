"""The DataNodes and their replicas: the lock, the clock and the I/O around the block manager."""

import itertools
import logging
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from dfs import wire
from dfs.clock import ObservedClock
from dfs.errors import DfsError, IdentityError, ReadOnlyError, UnavailableError
from dfs.heartbeat import Heartbeat, Orders, Register, Welcome
from dfs.net.link import Link, RefusedError
from dfs.net.namenode import new_id
from dfs.settings import Settings
from namenode.blocks.manager import BlockManager, Event
from namenode.blocks.nodes import Node
from namenode.metadata import references
from namenode.metadata.database import Database
from namenode.metadata.transaction import Transaction

T = TypeVar("T")
log = logging.getLogger(__name__)

OUTDATED = (
    "The metadata is older than what the DataNodes have seen, so the cluster is read-only. "
    "Put the newer metadata back, or run `dfs cluster accept` to carry on from this one."
)


class Cluster:
    def __init__(self, folder: Path, settings: Settings, link: Link) -> None:
        self.settings, self.link = settings, link
        self.clock = ObservedClock()
        self.database = Database(folder, self._apply_commit)
        # Called in order with the lock held: a listener must be quick, and must not call back.
        self.listeners: list[Callable[[Event], None]] = [self._record]
        self._manager = BlockManager(settings, random.Random())
        self._lock = threading.Lock()
        self._registering = threading.Lock()
        self._recalled: dict[str, int] = {}  # by each DataNode's folder, when it first registered
        self._notices: deque[wire.Notice] = deque(maxlen=wire.PAGE_ENTRIES)
        self._notice_numbers = itertools.count(1)
        self._probes = ThreadPoolExecutor(32, "probe")
        self._probing: set[Node] = set()
        self._saver = ThreadPoolExecutor(1, "saver")
        self._load()

    @contextmanager
    def locked(self) -> Iterator[BlockManager]:
        with self._lock:
            try:
                yield self._manager
            finally:
                events, self._manager.events = self._manager.events, []
                for event, listener in itertools.product(events, self.listeners):
                    listener(event)

    def change(
        self,
        change: Callable[[Transaction], T],
        request_id: str | None = None,
        *,
        frees_space: bool = False,
    ) -> T:
        """`Database.write`, unless safe mode or outdated metadata forbids it."""
        self.require_writable()
        return self.database.write(change, request_id, frees_space=frees_space)

    @property
    def is_writable(self) -> bool:
        return not self._manager.safe_mode and not self._manager.read_only

    def require_writable(self) -> None:
        if self._manager.read_only:
            raise ReadOnlyError(OUTDATED)
        if self._manager.safe_mode:
            raise UnavailableError("it is in safe mode until its DataNodes have reported")

    def locate(self, blocks: list[wire.Block]) -> list[wire.LocatedBlock]:
        with self.locked() as manager:
            located = list(map(manager.care.locate, blocks))
        if all(each.datanodes for each in located):
            return located
        # A reader can see a commit just before the block map does.
        with self.database.committing, self.locked() as manager:
            located = list(map(manager.care.locate, blocks))
            if manager.awaits_reports and not all(each.datanodes for each in located):
                raise UnavailableError("it is waiting for DataNodes to report their replicas")
        return located

    def register(self, call: Register) -> Welcome:
        if call.cluster_id not in (None, self.id):
            raise IdentityError(
                f"{call.directory} belongs to cluster {call.cluster_id}, and this NameNode to "
                f"{self.id}. Nothing was touched. Restore that cluster's metadata, or give the "
                "DataNode an empty folder."
            )
        with self._registering:
            self._refuse_twin(call)
            is_first_contact = call.storage_id not in self._recalled
            if is_first_contact and call.recalled_commit > self._commits_at_start:
                self._manager.read_only = True
                self.database.write(
                    lambda t: t.db.execute("UPDATE cluster SET outdated = 1").close()
                )
            self._recalled.setdefault(call.storage_id, call.recalled_commit)
            session = new_id()
            with self.locked() as manager:
                manager.register(call, session, self.clock.now)
            self._saver.submit(lambda: None).result()  # safe mode must know of it after a crash
        return Welcome(self.id, session)

    def heartbeat(self, call: Heartbeat) -> Orders:
        with self.locked() as manager:
            orders = manager.heartbeat(call, self.clock.now)
        # Commits of metadata that is in doubt must not make the true one look old.
        commit = self.database.commits if self.is_writable else 0
        return msgspec.structs.replace(orders, commit=commit)

    def run_clock(self) -> None:
        while True:
            now = self.clock.wait_for_tick()
            with self.locked() as manager:
                suspects = set(manager.tick(now)) - self._probing
                self._probing |= suspects
            for node in suspects:
                self._probes.submit(self._probe, node)

    def status(self) -> wire.ClusterStatus:
        with self.locked() as manager:
            care = manager.care
            nodes = sorted(manager.nodes.values(), key=lambda node: (len(node.id), node.id))
            return wire.ClusterStatus(
                cluster_id=self.id,
                pid=os.getpid(),
                safe_mode=manager.safe_mode,
                read_only=OUTDATED if manager.read_only else None,
                replication=self.settings.default_replication,
                block_size_bytes=self.settings.block_size_bytes,
                datanodes=[node.status() for node in nodes],
                blocks=manager.blocks.live_blocks,
                under_replicated_blocks=len(care.last_copies) + len(care.short) + len(care.parked),
                missing_blocks=len(care.missing),
                corrupt_replicas=sum(len(node.corrupt) for node in nodes),
                pending_moves=len(care.leaving),
            )

    def notices(self, after: int) -> list[wire.Notice]:
        with self.locked():
            return [notice for notice in self._notices if notice.number > after]

    def find_corrupt(self, block_ids: list[str]) -> dict[str, list[str]]:
        with self.locked() as manager:
            entries = filter(None, map(manager.blocks.entries.get, block_ids))
            found = {e.id: sorted(n.id for n in e.holders if e.id in n.corrupt) for e in entries}
        return {block_id: nodes for block_id, nodes in found.items() if nodes}

    def decommission(self, call: wire.Decommission) -> None:
        self.require_writable()
        with self.locked() as manager:
            manager.decommission(call.node, cancel=call.cancel)
            manager.tick(self.clock.now)  # a node that is dead or empty may be done at once
            saved = self._saver.submit(self._save, manager.nodes[call.node])
        saved.result()

    def balance(self, threshold: float) -> int:
        self.require_writable()
        with self.locked() as manager:
            manager.care.balance(threshold)
            return len(manager.care.leaving)

    def accept_metadata(self) -> None:
        query = "UPDATE cluster SET outdated = 0, commits = max(commits, ?)"
        with self._registering:
            # Commits come slower than microseconds, so this passes those of absent DataNodes too.
            step = max([time.time_ns() // 1000, *self._recalled.values()])
            self.database.write(lambda transaction: transaction.db.execute(query, [step]).close())
            self._commits_at_start = self.database.commits
            self._manager.read_only = False

    def _load(self) -> None:
        manager = self._manager
        self._commits_at_start = self.database.commits
        with self.database.read() as db:
            self.id, outdated = db.execute("SELECT id, outdated FROM cluster").fetchone()
            manager.read_only = bool(outdated)
            for row in db.execute("SELECT registration, draining, awaited FROM datanodes"):
                registration = msgspec.json.decode(row[0], type=Register)
                manager.remember(registration, draining=bool(row[1]), awaited=bool(row[2]))
            for block, replication in references.live_blocks(db):
                manager.blocks.add_block(block, replication)
            for upload in references.open_uploads(db):  # where it was writing is not stored
                manager.uploads[upload] = set(manager.nodes)
            manager.blocks.tombstones.update(
                b for (b,) in db.execute("SELECT block FROM tombstones")
            )

    def _apply_commit(self, transaction: Transaction) -> None:
        if transaction.published or transaction.tombstoned or transaction.ended_uploads:
            with self.locked() as manager:
                for stored, replication in transaction.published:
                    manager.publish(stored, replication)
                for block_id in transaction.tombstoned:
                    manager.blocks.drop_block(block_id)
                for upload in transaction.ended_uploads:
                    manager.end_upload(upload)
                manager.settle(self.clock.now)

    def _record(self, event: Event) -> None:
        log.info("%s %s %s", event.node.id, event.kind, event.block_id or "")
        number, now_ms = next(self._notice_numbers), time.time_ns() // 1_000_000
        self._notices.append(wire.Notice(number, now_ms, event.kind, event.node.id, event.block_id))
        if event.kind in ("joined", "dead"):
            self._saver.submit(self._save, event.node)

    def _save(self, node: Node) -> None:
        row = (node.id, msgspec.json.encode(node.registration), node.draining, not node.dead)
        query = "INSERT OR REPLACE INTO datanodes VALUES (?, ?, ?, ?)"
        self.database.write(lambda transaction: transaction.db.execute(query, row).close())

    def _refuse_twin(self, call: Register) -> None:
        """A copy of a DataNode's folder must not count as a second set of replicas."""
        with self.locked() as manager:
            twins = [node.registration for node in manager.twins(call)]
        for twin in twins:
            if twin.incarnation != call.incarnation and self._answers(twin):
                raise IdentityError(
                    f"{call.directory}: {twin.node} is already running at {twin.url}, from "
                    f"{twin.directory}. Give this DataNode its own name and an empty folder."
                )

    def _probe(self, node: Node) -> None:
        answers = self._answers(node.registration)
        with self.locked() as manager:
            self._probing.discard(node)
            if answers is False:
                manager.liveness.refuse(node)

    def _answers(self, registration: Register) -> bool | None:
        """Whether that process is still behind its port. None when there is no telling."""
        try:
            reply = self.link.hasty().send("GET", f"{registration.url}/health")
            return (
                msgspec.json.decode(reply, type=wire.Health).incarnation == registration.incarnation
            )
        except (RefusedError, msgspec.DecodeError):
            return False
        except DfsError:
            return None
