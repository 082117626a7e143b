"""A sender that is never silent for a whole timeout, and yet gets nowhere."""

import io
import socket
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from dfs.errors import UnavailableError
from dfs.net import pacing
from dfs.net.link import Link
from dfs.settings import Timing

HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\nX-Padding: " + b"x" * 500 + b"\r\n\r\n"


@pytest.mark.parametrize(
    ("prompt", "trickled"), [(b"", HEAD + bytes(500)), (HEAD, bytes(500))], ids=["head", "body"]
)
def test_a_reply_that_trickles_is_given_up(prompt, trickled):
    def serve(server):
        with suppress(OSError), server.accept()[0] as connection:
            connection.recv(1 << 16)
            connection.sendall(prompt)
            for byte in trickled:
                connection.sendall(bytes([byte]))
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        link = Link("token", Timing(idle_read_s=0.2))
        with pytest.raises(UnavailableError, match="did not answer"):
            link.send("GET", f"http://127.0.0.1:{server.getsockname()[1]}/")


@pytest.mark.parametrize(
    ("piece_bytes", "waits_s", "between_reads_s"),
    [(16 << 10, [3] * 100, 0), (1, [0] * 100, 3600), (1, [0, 3600, 0, 0], 0)],
    ids=["slow link", "slow reader", "paused reader"],
)
def test_what_is_not_a_trickle_goes_on(monkeypatch, piece_bytes, waits_s, between_reads_s):
    clock, waits = SimpleNamespace(now=0, monotonic=lambda: clock.now), iter(waits_s)
    monkeypatch.setattr(pacing, "time", clock)

    class Source(io.RawIOBase):
        def readinto(self, buffer):
            clock.now += next(waits)
            return piece_bytes

    reader = pacing.PacedReader(Source(), timeout_s=15)
    for _ in waits_s:
        assert len(reader.read(piece_bytes)) == piece_bytes
        clock.now += between_reads_s
