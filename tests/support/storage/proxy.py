"""A proxy between the parts of one test cluster, which can part them and lose or cut messages."""

import os
import random
import socket
import socketserver
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from dfs.home import Home

HOOK = """
import sys
if {{"namenode", "datanode"}} & set(sys.orig_argv):
    from tests.support.storage import proxy
    proxy.divert_daemon({port})
"""
_connect = socket.socket.connect


def _diverted(source, proxy_port):
    """A `connect` that asks the proxy for the port, and is refused if the proxy is."""

    def connect(self, address):
        _connect(self, ("127.0.0.1", proxy_port))
        self.sendall(f"{source} {address[1]}".ljust(32).encode())
        if self.recv(1) != b"y":
            raise ConnectionRefusedError

    return connect


def divert_daemon(proxy_port):
    role, _, *rest = sys.orig_argv[sys.orig_argv.index("-m") + 1 :]
    socket.socket.connect = _diverted(role if role == "namenode" else rest[0], proxy_port)


class Proxy(socketserver.ThreadingTCPServer):
    """It connects only to the daemons of the cluster in `home`. The test's process is `client`."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), None)
        self.home = Home(home)
        self.parted = set()  # (source, target): connections that way hang
        self.spoil = lambda source, target, is_reply, data: None  # how many bytes get through
        self.spoiled = 0

    def lose_some(self, rate):
        def spoil(source, target, is_reply, data):
            if random.random() < rate:
                return random.choice([0, 0, random.randrange(len(data))])
            return None

        self.spoil = spoil

    def finish_request(self, near, _):
        with suppress(OSError, ValueError), socket.socket() as far:
            source, port = near.recv(32, socket.MSG_WAITALL).decode().split()
            if not (target := self._daemon_at(int(port))):
                return
            self._wait_while_parted(source, target)
            _connect(far, ("127.0.0.1", int(port)))
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            near.sendall(b"y")
            replies = threading.Thread(
                target=self._pump, args=(far, near, source, target, True), daemon=True
            )
            replies.start()
            self._pump(near, far, source, target, False)
            replies.join()

    def _pump(self, reading, writing, source, target, is_reply):
        with suppress(OSError):
            while data := reading.recv(1 << 18):
                # What was held up is delivered late, even if its sender has given up.
                self._wait_while_parted(source, target)
                passed = self.spoil(source, target, is_reply, data)
                writing.sendall(data[:passed])
                if passed is not None:
                    self.spoiled += 1
                    break
        for each in (reading, writing):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _wait_while_parted(self, source, target):
        while (source, target) in self.parted:
            time.sleep(0.02)

    def _daemon_at(self, port):
        folders = {name: self.home.datanode(name) for name in self.home.datanode_ids()}
        for name, folder in {"namenode": self.home.namenode, **folders}.items():
            if (running := folder.running()) and urlsplit(running.url or "").port == port:
                return name
        return None


@contextmanager
def proxied_cluster(folder, **settings):
    """A `LocalCluster`, and the proxy that carries all of its traffic and this process's."""
    from dfs import LocalCluster

    with ExitStack() as stack:
        proxy = stack.enter_context(Proxy(folder / "home"))
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(proxy.shutdown)
        stack.callback(proxy.parted.clear)
        port = proxy.server_address[1]
        (folder / "sitecustomize.py").write_text(HOOK.format(port=port))
        path = f"{folder}{os.pathsep}{Path(__file__).parents[3]}"
        stack.enter_context(mock.patch.dict(os.environ, PYTHONPATH=path))
        stack.enter_context(mock.patch.object(socket.socket, "connect", _diverted("client", port)))
        yield stack.enter_context(LocalCluster(home=folder / "home", **settings)), proxy
