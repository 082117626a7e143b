"""The client's connections. A socket's timeout notices silence, and these also notice a trickle."""

import http.client
import io
import socket
import time
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3 import connection, connectionpool

LEAST_BYTES = 64 << 10  # that a reply must bring for each timeout's worth of waiting


class Adapter(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__(pool_connections=64, pool_maxsize=32)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}


class PacedReader(io.RawIOBase):
    """Only time spent waiting for the sender counts, so a reader may be as slow as it likes."""

    def __init__(self, source: io.RawIOBase, timeout_s: float) -> None:
        self._source, self._timeout_s = source, timeout_s
        self._received_bytes, self._waited_s = 0, 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._waited_s > self._timeout_s:
            raise TimeoutError("its reply only trickles")
        started = time.monotonic()
        size_bytes = self._source.readinto(buffer) or 0
        self._received_bytes += size_bytes
        # Capped, so that a pause of this process is not blamed on the sender.
        self._waited_s += min(time.monotonic() - started, self._timeout_s / 4)
        if self._received_bytes >= LEAST_BYTES:
            self._received_bytes, self._waited_s = 0, 0.0
        return size_bytes

    def close(self) -> None:
        self._source.close()
        super().close()


# urllib3 chooses each of these classes by an attribute of the next.


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        if timeout_s := sock.gettimeout():
            self.fp = io.BufferedReader(PacedReader(self.fp.detach(), timeout_s))


class _Connection(connection.HTTPConnection):
    response_class = _Response


class _TlsConnection(connection.HTTPSConnection):
    response_class = _Response


class _Pool(connectionpool.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(connectionpool.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection
