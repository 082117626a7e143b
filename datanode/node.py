"""A DataNode's place in its cluster: registering, heartbeats, block reports and upkeep."""

import logging
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from datanode.dialogue import Dialogue
from datanode.identity import Identity
from datanode.orders import OrderRunner
from datanode.store import Store
from dfs.client import Client
from dfs.client.datanodes import OwnNode
from dfs.disk import Disk
from dfs.errors import DfsError, IdentityError, StorageError
from dfs.heartbeat import Register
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
        self._wake = threading.Event()  # set when there is news that should not wait
        self._orders = OrderRunner(self.store, self.client.datanodes, self._wake.set)
        self._dialogue: Dialogue | None = None
        self._heard_commit = self._identity.recalled_commit
        self._free_bytes = self._measure_free_bytes()

    def require_room(self, size_bytes: int) -> None:
        if size_bytes > self._measure_free_bytes():
            raise StorageError("its disk is full")

    def report_now(self) -> None:
        """Wait briefly for the NameNode to learn of the latest changes."""
        self._wake.set()
        self.store.ledger.wait_until_applied(timeout_s=2)

    def run_heartbeats(self, url: str) -> None:
        """This thread waits on no disk and no transfer, so load does not silence it."""
        last_error, pause_s = "", 0.01
        while True:
            self._wake.clear()
            try:
                self.beat(url)
                last_error, pause_s = "", 0.01
                if self._dialogue and not self._dialogue.has_more:
                    self._wake.wait(self.settings.timing.heartbeat_s)
            except IdentityError:
                raise
            except DfsError as error:
                if str(error) != last_error:
                    log.warning("No contact with the NameNode: %s", error)
                last_error = str(error)
                pause_s = min(1.3 * pause_s, self.settings.timing.heartbeat_s)
                time.sleep(pause_s)

    def beat(self, url: str) -> None:
        """One heartbeat, after registering if need be."""
        dialogue = self._dialogue = self._dialogue or self._register(url)
        beat = dialogue.next_heartbeat(self._free_bytes)
        orders = self.namenode.call_once(beat)
        if orders.session != dialogue.session:  # it has restarted, or gave this node up for dead
            self._dialogue = None
            return
        self._heard_commit = max(self._heard_commit, orders.commit)
        dialogue.hear(beat, orders)
        self._orders.start(orders, dialogue.session)

    def run_upkeep(self) -> None:
        """The disk work that heartbeats depend on."""
        last_report = time.monotonic()
        while True:
            time.sleep(self.settings.timing.heartbeat_s)
            with suppress(OSError):  # on a full disk, reads and deletes must go on
                self._free_bytes = self._measure_free_bytes()
                if time.monotonic() - last_report >= self.settings.timing.block_report_s:
                    last_report = time.monotonic()
                    self.store.rescan()
                    if dialogue := self._dialogue:
                        dialogue.report_due = True
                if self._heard_commit > self._identity.recalled_commit:
                    self._identity.recalled_commit = self._heard_commit
                    self._identity.save(self.folder, self._disk)

    def _register(self, url: str) -> Dialogue:
        welcome = self.namenode.call_once(
            Register(
                node=self.id,
                storage_id=self._identity.storage_id,
                incarnation=self.incarnation,
                cluster_id=self._identity.cluster_id,
                recalled_commit=self._heard_commit,
                url=url,
                rack=self.settings.racks.get(self.id, "default"),
                host=urlsplit(url).hostname or url,
                slots=self.settings.host_slots,
                pid=os.getpid(),
                directory=str(self.folder),
                free_bytes=self._free_bytes,
            )
        )
        if self._identity.cluster_id is None:
            self._identity.cluster_id = welcome.cluster_id
            self._identity.save(self.folder, self._disk)
        return Dialogue(self.id, welcome.session, self.store.ledger)

    def _measure_free_bytes(self) -> int:
        return max(shutil.disk_usage(self.folder).free - self.settings.reserved_bytes, 0)
