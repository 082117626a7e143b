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
from dfs.settings import Timing

log = logging.getLogger(__name__)

# Each long poll and each transfer holds a thread, and heartbeats must still find one.
THREADS = 128


class _Gateway(wsgi.Gateway_10):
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
    def __init__(self, app: Flask, port: int, timing: Timing) -> None:
        super().__init__(
            ("127.0.0.1", port),
            app,
            numthreads=THREADS,
            request_queue_size=socket.SOMAXCONN,
            timeout=math.ceil(timing.idle_read_s),
        )
        self.gateway = _Gateway
        self.keep_alive_conn_limit = 512
        self.max_request_header_size = 64 << 10

    def listen(self) -> str:
        """Take the port and return the URL. `serve` then answers requests."""
        try:
            self.prepare()
        except OSError as error:
            taken = f"[Errno {errno.EADDRINUSE}]" in str(error)
            raise InvalidError(
                f"Cannot listen on port {self.bind_addr[1]}: {'it is in use' if taken else error}. "
                "Choose another with --port, or a free one with --port 0."
            ) from None
        return f"http://127.0.0.1:{self.bind_addr[1]}"

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.log(level, "%s", msg, exc_info=traceback)
