"""A DataNode's place in its cluster: registering, heartbeats, block reports and upkeep."""

import logging
import os
import shutil
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from datanode.identity import Identity
from datanode.orders import OrderRunner
from datanode.store import Store
from dfs.client import Client
from dfs.client.datanodes import OwnNode
from dfs.disk import Disk
from dfs.errors import DfsError, IdentityError, StorageError
from dfs.heartbeat import PAGE_REPLICAS, Heartbeat, Register, ReportPage
from dfs.net.namenode import NameNodeLink, new_id
from dfs.settings import Settings

log = logging.getLogger(__name__)


class DataNode:
    def __init__(
        self, node: str, folder: Path, settings: Settings, namenode: NameNodeLink, disk: Disk
    ) -> None:
        self.id, self.folder, self.settings, self.namenode = node, folder, settings, namenode
        self.incarnation = new_id()
        self._disk = disk
        self._identity = Identity.load(folder)
        self.store = Store(folder, disk)
        self.client = Client.on_node(namenode, OwnNode(node, self.store.replicas))
        # Called with each new session, on the heartbeat's thread: a listener must be quick.
        self.listeners: list[Callable[[str], None]] = []
        self._wake = threading.Event()  # set when there is news that should not wait
        self._orders = OrderRunner(self.store, self.client.datanodes, self._wake.set)
        self._report: deque[ReportPage] = deque()
        self._report_due = False
        self._heard_commit = self._identity.recalled_commit
        self._free_bytes = self._measure_free_bytes()

    @property
    def session(self) -> str | None:
        """Changes whenever the NameNode has restarted or had given this node up for dead."""
        return self.store.ledger.session

    def require_room(self, size_bytes: int) -> None:
        if size_bytes > self._measure_free_bytes():
            raise StorageError("its disk is full")

    def report_now(self) -> None:
        """Wait briefly for the NameNode to learn of the latest changes."""
        self._wake.set()
        self.store.ledger.wait_until_applied(timeout_s=2)

    def run_heartbeats(self, url: str) -> None:
        """This thread waits on no disk and no transfer, so load does not silence it."""
        session, last_error, pause_s = None, "", 0.01
        while True:
            self._wake.clear()
            try:
                session = session or self._register(url)
                session = self._beat(session)
                last_error, pause_s = "", 0.01
                if session and not self._report:
                    self._wake.wait(self.settings.timing.heartbeat_s)
            except IdentityError:
                raise
            except DfsError as error:
                if str(error) != last_error:
                    log.warning("No contact with the NameNode: %s", error)
                last_error, pause_s = (
                    str(error),
                    min(1.3 * pause_s, self.settings.timing.heartbeat_s),
                )
                time.sleep(pause_s)

    def run_upkeep(self) -> None:
        """The disk work that heartbeats depend on."""
        last_report = time.monotonic()
        while True:
            time.sleep(self.settings.timing.heartbeat_s)
            with suppress(OSError):  # on a full disk, reads and deletes must go on
                self._free_bytes = self._measure_free_bytes()
                if time.monotonic() - last_report >= self.settings.timing.block_report_s:
                    self.store.rescan()
                    last_report, self._report_due = time.monotonic(), True
                if self._heard_commit > self._identity.recalled_commit:
                    self._identity.recalled_commit = self._heard_commit
                    self._identity.save(self.folder, self._disk)

    def _register(self, url: str) -> str:
        welcome = self.namenode.call_once(
            Register(
                node=self.id,
                storage_id=self._identity.storage_id,
                incarnation=self.incarnation,
                cluster_id=self._identity.cluster_id,
                recalled_commit=self._heard_commit,
                url=url,
                rack=self.settings.racks.get(self.id, "default"),
                host=socket.gethostname(),
                slots=self.settings.host_slots,
                pid=os.getpid(),
                directory=str(self.folder),
                free_bytes=self._free_bytes,
            )
        )
        if self._identity.cluster_id is None:
            self._identity.cluster_id = welcome.cluster_id
            self._identity.save(self.folder, self._disk)
        self.store.ledger.start_session(welcome.session)
        self._report = deque(self.store.ledger.report())
        for listener in self.listeners:
            listener(welcome.session)
        return welcome.session

    def _beat(self, session: str) -> str | None:
        """Returns the session, or None if the NameNode no longer knows it."""
        ledger = self.store.ledger
        page = self._report[0] if self._report else None
        changes = [] if page else ledger.changes()
        beat = Heartbeat(self.id, session, ledger.used_bytes, self._free_bytes, changes, page)
        orders = self.namenode.call_once(beat)
        if orders.session != session:
            return None
        self._heard_commit = max(self._heard_commit, orders.commit)
        if page:
            self._report.popleft()
        ledger.acknowledge(orders.applied)
        if not self._report and (orders.needs_report or self._report_due):
            self._report, self._report_due = deque(ledger.report()), False
        self._orders.start(orders, session)
        if len(changes) == PAGE_REPLICAS:
            self._wake.set()
        return session

    def _measure_free_bytes(self) -> int:
        return max(shutil.disk_usage(self.folder).free - self.settings.reserved_bytes, 0)
