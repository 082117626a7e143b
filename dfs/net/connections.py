"""The connections and threads under cheroot, replaced where its own are slow or can stall."""

import io
import logging
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from cheroot.server import HTTPConnection

from dfs.net.exchange import Exchange
from dfs.net.pacing import PacedReader

log = logging.getLogger(__name__)

# Each long poll and each transfer holds a thread, and heartbeats must still find one.
THREADS = 2048
# A busy client sends its next request within this time, and then keeps its thread.
LINGER_MS = 20


class Reader(io.BufferedReader):
    """cheroot's reader is pure Python, and copies an upload several times."""

    def __init__(self, sock: socket.socket, timeout_s: float) -> None:
        super().__init__(PacedReader(sock.makefile("rb", buffering=0), timeout_s))
        self._socket = sock

    def has_data(self) -> bool:
        timeout_s = self._socket.gettimeout()
        self._socket.setblocking(False)
        try:
            return bool(self.peek(1))
        except OSError:
            return False
        finally:
            self._socket.settimeout(timeout_s)


class Writer:
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock

    def write(self, data: bytes) -> None:
        left = memoryview(data)
        while left:  # `sendall` would time out a slow client that is still reading
            left = left[self._socket.send(left) :]


class Connection(HTTPConnection):
    RequestHandlerClass = Exchange

    def __init__(self, server: Any, sock: socket.socket, makefile: object = None) -> None:
        # cheroot would shake hands on its one accepting thread, where a silent peer stalls all.
        if server.tls:
            sock = server.tls.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        super().__init__(server, sock, lambda *_: None)
        self.rfile, self.wfile = Reader(sock, server.timeout), Writer(sock)
        self._arrivals = select.poll()
        self._arrivals.register(sock, select.POLLIN)

    def communicate(self) -> bool:
        """Answer requests. Returns whether the connection stays open for more."""
        if isinstance(self.socket, ssl.SSLSocket):
            try:
                self.socket.do_handshake()
            except OSError as error:
                log.warning("No TLS with %s: %s", self.remote_addr, error)
                return False
        while super().communicate():  # type: ignore[no-untyped-call]
            if not self._arrivals.poll(LINGER_MS):
                return True
        return False


class Threads:
    """Started as they are needed. cheroot's pool starts them all at once, and then sleeps."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "request")

    def start(self) -> None:
        pass

    def put(self, connection: Connection) -> None:
        self._pool.submit(self._serve, connection)

    def stop(self, timeout_s: float) -> None:
        self._pool.shutdown(wait=False)

    def _serve(self, connection: Connection) -> None:
        with suppress(OSError):  # the peer went away
            if connection.communicate():
                connection.server.put_conn(connection)
                return
        connection.close()
