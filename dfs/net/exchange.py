"""One request and its reply, where stock WebHDFS clients need more than cheroot offers."""

import math
import re
import string
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any, BinaryIO
from urllib.parse import quote_from_bytes

from cheroot import server

from dfs.errors import InvalidError
from dfs.replica import CHUNK_BYTES, Readable

ENVIRON_KEY = "minidoop.exchange"

_CHUNK_HEAD = re.compile(rb"([0-9A-Fa-f]{1,15})[ \t]*(;.*)?\r\n")


class Exchange(server.HTTPRequest):
    rfile: Any
    cleanups: ExitStack
    awaits_continue = False  # the client holds its body back until it is asked for

    def parse_request(self) -> None:
        self.conn.rfile.raw.restart(self.server.timeout)  # each request has its own deadline
        super().parse_request()

    def read_request_line(self) -> bool:
        """Java sends paths as raw UTF-8, which cheroot takes only when escaped."""
        source = self.rfile
        self.rfile = _EscapedLines(source)
        try:
            return bool(super().read_request_line())  # type: ignore[no-untyped-call]
        finally:
            self.rfile = source

    def header_reader(self, source: Any, headers: dict[bytes, bytes]) -> None:
        """Left to itself, cheroot would invite a body that is about to be redirected."""
        server.HeaderReader()(source, headers)
        if self.path.startswith(b"/webhdfs/"):
            self.awaits_continue = headers.pop(b"Expect", b"").lower() == b"100-continue"

    def send_headers(self) -> None:
        self.close_connection |= self.awaits_continue
        super().send_headers()

    def respond(self) -> None:
        # Unlike a WSGI reply's `close`, these run even if the client has gone.
        with ExitStack() as self.cleanups:
            super().respond()

    def allow_pauses(self, limit_s: float) -> None:
        """Let the client trickle, or pause for longer than usual, until this exchange ends."""
        self.conn.rfile.raw.restart(math.inf)
        self.conn.socket.settimeout(limit_s)
        self.cleanups.callback(self.conn.socket.settimeout, self.server.timeout)

    @cached_property
    def body(self) -> Iterator[bytes]:
        """What is left of the body, in small pieces. If it is cut short, this raises."""
        if self.awaits_continue:
            self.awaits_continue = False
            self.conn.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self.chunked_read:
            yield from _read_chunked(self.conn.rfile)
            self.rfile.closed = True
        else:
            yield from _read_pieces(self.rfile, self.rfile.remaining)


class _EscapedLines:
    def __init__(self, source: Any) -> None:
        self._source = source

    def readline(self) -> bytes:
        line: bytes = self._source.readline()
        return line if line.isascii() else quote_from_bytes(line, string.printable).encode()


def _read_pieces(source: Readable, size_bytes: int) -> Iterator[bytes]:
    while size_bytes > 0:
        piece = source.read(min(size_bytes, CHUNK_BYTES))
        if not piece:
            raise InvalidError("The request's body is cut short.")
        size_bytes -= len(piece)
        yield piece


def _read_chunked(source: BinaryIO) -> Iterator[bytes]:
    """cheroot's decoder holds a whole chunk in memory, however large the client makes it."""
    while head := _CHUNK_HEAD.fullmatch(source.readline(1024)):
        size_bytes = int(head[1], 16)
        yield from _read_pieces(source, size_bytes)
        if source.readline(2) != b"\r\n":
            break
        if not size_bytes:
            return
    raise InvalidError("The request's chunked body is cut short or malformed.")
