"""Serving an application on cheroot."""

import errno
import logging
import math
import socket
from collections.abc import Callable
from typing import Any

from cheroot import wsgi
from flask import Flask

from dfs.errors import InvalidError
from dfs.net.connections import THREADS, Connection, Threads
from dfs.net.exchange import ENVIRON_KEY
from dfs.net.site import Site

log = logging.getLogger(__name__)


class _Gateway(wsgi.Gateway_10):
    def get_environ(self) -> dict[str, Any]:  # type: ignore[override]
        environ: dict[str, Any] = super().get_environ()  # type: ignore[no-untyped-call]
        environ["wsgi.url_scheme"] = "https" if self.req.server.tls else "http"
        environ[ENVIRON_KEY] = self.req
        return environ

    def start_response(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Callable[[bytes], None]:
        # To keep the connection, cheroot would read the whole of a refused body into memory.
        if self.req.chunked_read:
            unread = not self.req.rfile.closed
        else:
            unread = self.req.rfile.remaining > 1 << 16
        self.req.close_connection |= unread
        write: Callable[[bytes], None] = super().start_response(status, headers, exc_info)
        return write


class Server(wsgi.Server):
    ConnectionClass = Connection

    def __init__(self, app: Flask, site: Site) -> None:
        super().__init__(
            (site.bind, site.port),
            app,
            request_queue_size=socket.SOMAXCONN,
            timeout=math.ceil(site.settings.timing.idle_read_s),
        )
        self._site, self.tls = site, site.tls
        self.gateway, self.requests = _Gateway, Threads()
        self.keep_alive_conn_limit = THREADS
        self.max_request_header_size = 64 << 10

    def listen(self) -> str:
        """Take the port and return the URL. `serve` then answers requests."""
        try:
            self.prepare()
        except OSError as error:
            taken = f"[Errno {errno.EADDRINUSE}]" in str(error)
            option = "--port" if self._site.is_local else "`port` or `bind`"
            raise InvalidError(
                f"Cannot listen on port {self._site.port} of {self._site.bind}: "
                f"{'it is in use' if taken else error}. Choose another with {option}."
            ) from None
        # cheroot omits this for port 0, and then old connections keep a restart off the port.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        url = self._site.url(int(self.bind_addr[1]))
        log.info("%s listens at %s", self._site.name, url)
        return url

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.log(level, "%s", msg, exc_info=traceback)
