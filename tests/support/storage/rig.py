"""A whole cluster in one thread: the real daemons and client, on fake disks, with no sockets.

Nothing happens unless the test asks, so a run repeats exactly, and can be stopped at any step.
"""

import functools
import io
import random
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit

import msgspec
from werkzeug.routing import Rule

from datanode import routes as datanode_routes
from datanode.node import DataNode
from dfs import wire
from dfs.client import Client
from dfs.errors import DfsError, UnavailableError
from dfs.net.app import create_app
from dfs.net.link import REQUEST_ID, Link, RefusedError
from dfs.net.namenode import NameNodeLink, new_id
from dfs.settings import make_settings
from namenode import routes as namenode_routes
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.housekeeping import Housekeeping
from tests.support.storage.fake_disk import FakeDisk

NAMENODE = "namenode"


class Crash(BaseException):
    """The end of a process. Whatever it tries afterwards raises this again."""


class Rig(ExitStack):
    """`on_point(daemon, step)` is called at each write, sync, rename, removal, commit and reply."""

    def __init__(self, folder, datanodes=3, **settings):
        super().__init__()
        self.folder = folder
        self.settings = make_settings({"datanodes": datanodes, "reserved_bytes": 0, **settings})
        self.on_point = lambda daemon, step: None
        self.disks, self.nodes = {}, {}
        self.client_is_alive = True
        self._apps, self._connections, self._is_driving = {}, [], False
        for number in range(datanodes):
            self.add_disk(f"dn{number + 1}")
        (folder / NAMENODE).mkdir()

    def __enter__(self):
        connect = functools.partial(sqlite3.connect, factory=self._connection_type())
        for patch in (
            mock.patch.object(Link, "stream", self._stream),
            mock.patch.object(ThreadPoolExecutor, "submit", _run_at_once),
            mock.patch("sqlite3.connect", connect),
            mock.patch("namenode.cluster.random", SimpleNamespace(Random=lambda: random.Random(0))),
            # Compiling code to build URLs, which nothing here does, is most of a daemon's start.
            mock.patch.object(Rule, "_compile_builder", lambda *_: lambda: None),
        ):
            self.enter_context(patch)
        self.callback(self.kill, NAMENODE)
        self.client = Client(f"http://{NAMENODE}", "token", direct_reads=False)
        self.recover()
        return self

    def add_disk(self, name):
        self.disks[name] = FakeDisk(self.folder / name, functools.partial(self._point, name))

    def replica(self, name, block_id):
        return self.disks[name].root / "replicas" / block_id

    def kill(self, name):
        self._apps.pop(name, None)
        self.nodes.pop(name, None)
        while name == NAMENODE and self._connections:
            self._connections.pop().close()

    def cut_power(self, rng=None):
        """Stop everything, the client too. SQLite does its own I/O, so its file is not touched."""
        self.client_is_alive = False
        for name in [NAMENODE, *self.disks]:
            self.kill(name)
        for disk in self.disks.values():
            disk.cut_power(rng)

    def recover(self):
        """Start what is down, however often it crashes again, and wait out safe mode."""
        for _ in range(20):
            for name in [NAMENODE, *self.disks]:
                if name not in self._apps:
                    self.start(name)
            self.beat()
            if len(self._apps) == 1 + len(self.disks) and self._all_have_reported():
                return
        raise AssertionError("the cluster did not recover")

    def start(self, name):
        self._apps[name] = None  # alive, and not yet listening
        try:
            app = self._start_namenode() if name == NAMENODE else self._start_datanode(name)
        except (Crash, OSError):
            self.kill(name)
        else:
            self._apps[name] = app.test_client(use_cookies=False)

    def beat(self):
        was_driving, self._is_driving = self._is_driving, True
        for name, node in list(self.nodes.items()):
            try:
                node.beat(f"http://{name}")
            except UnavailableError:
                pass
            except (Crash, OSError):
                self.kill(name)
        self._is_driving = was_driving

    def settle(self, seconds=0):
        """Let time pass with every node heard from, then let chores and orders run their course."""
        self.recover()
        self.cluster.clock.now += seconds
        with suppress(Crash):
            self.housekeeping.do_chores()
        for _ in range(50):
            self.recover()
            with self.cluster.locked() as manager:
                manager.care.hold_until = 0
                manager.tick(self.cluster.clock.now)
                has_orders = any(
                    node.copying or node.verifying or node.deleting
                    for node in manager.nodes.values()
                )
                is_short = manager.care.short or manager.care.last_copies
            has_news = any(node.store.ledger.changes() for node in self.nodes.values())
            if not (has_orders or is_short or has_news):
                return
        raise AssertionError("the cluster did not settle")

    def _all_have_reported(self):
        with self.cluster.locked() as manager:
            joined = {n.registration.incarnation for n in manager.nodes.values() if not n.dead}
            expected = {node.incarnation for node in self.nodes.values()}
            return joined >= expected and not manager.awaits_reports

    def _start_namenode(self):
        self.cluster = Cluster(self.folder / NAMENODE, self.settings, Link("token"))
        database = self.cluster.database

        def commit_now(write):
            try:
                database._commit([write])
            except sqlite3.Error:  # which ends the writer's thread, and so the process
                self.kill(NAMENODE)
                raise Crash from None

        database._waiting = SimpleNamespace(put=commit_now)
        self.files = Files(self.cluster)
        self.housekeeping = Housekeeping(self.cluster, self.files)
        app = create_app("token", new_id(), ["localhost"])
        namenode_routes.add_routes(app, self.cluster, self.files)
        return app

    def _start_datanode(self, name):
        link, disk = NameNodeLink(f"http://{NAMENODE}", "token"), self.disks[name]
        node = self.nodes[name] = DataNode(name, disk.root, self.settings, link, disk)
        node.report_now = lambda: None  # no thread would send it
        app = create_app("token", node.incarnation, ["localhost"])
        datanode_routes.add_routes(app, node)
        return app

    def _point(self, daemon, step):
        if daemon in self._apps:
            self.on_point(daemon, step)
        if daemon not in self._apps:
            raise Crash

    def _connection_type(rig):
        class Connection(sqlite3.Connection):
            def __init__(self, *arguments, **options):
                super().__init__(*arguments, **options)
                rig._connections.append(self)

            def execute(self, query, *values):
                if self not in rig._connections:
                    raise Crash
                if query != "COMMIT":
                    return super().execute(query, *values)
                for pragma, durable in (("journal_mode", "wal"), ("synchronous", 2)):
                    assert super().execute(f"PRAGMA {pragma}").fetchone() == (durable,)
                rig._point(NAMENODE, "commit")
                cursor = super().execute(query)
                rig._point(NAMENODE, "committed")
                return cursor

        return Connection

    @contextmanager
    def _stream(self, method, url, body=b"", *, request_id="", wait_s=0):
        _, name, path, *_ = urlsplit(url)
        if not self._is_driving:  # so it is the client's request
            if not self.client_is_alive:
                raise Crash
            if name == NAMENODE and name not in self._apps:
                self.recover()
        if not self._apps.get(name):
            raise RefusedError(f"{name} refused the connection")
        was_driving, self._is_driving = self._is_driving, True
        try:
            headers = {"Authorization": "Bearer token", REQUEST_ID: request_id}
            data = body if isinstance(body, bytes) else b"".join(body)
            reply = self._apps[name].open(path, method=method, data=data, headers=headers)
            content = reply.get_data()
            self._point(name, "reply")
        except (Crash, OSError):
            raise UnavailableError(f"{name} did not answer") from None
        finally:
            self._is_driving = was_driving
        if reply.status_code >= 400:
            failure = msgspec.json.decode(content, type=wire.Failure)
            raise DfsError.by_name.get(failure.error, DfsError)(failure.message)
        yield io.BytesIO(content)


def _run_at_once(pool, work, *arguments, **options):
    future = Future()
    try:
        future.set_result(work(*arguments, **options))
    except BaseException as error:
        future.set_exception(error)
    return future
