"""The client's connections, which give up on a reply that trickles."""

import http.client
import io
import socket
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3 import connection, connectionpool

from dfs.net.pacing import PacedReader


class Adapter(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__(pool_connections=64, pool_maxsize=32)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}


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
