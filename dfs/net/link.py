"""One try at a request to any daemon, with failures turned into `DfsError`s."""

import functools
import os
import ssl
import typing
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import msgspec
import requests
import urllib3
from requests.structures import CaseInsensitiveDict

from dfs.errors import AccessError, DfsError, InvalidError, UnavailableError
from dfs.net.adapter import Adapter
from dfs.replica import Readable
from dfs.settings import Timing
from dfs.wire import MAX_MESSAGE_BYTES, Call, Failure, Reply

REQUEST_ID = "X-Request-Id"


class RefusedError(UnavailableError):
    """Nothing listens at the address, so the request had no effect."""


@dataclass(frozen=True)
class Link:
    token: str = field(repr=False)
    timing: Timing = field(default_factory=Timing)

    def hasty(self) -> "Link":
        """For probes: it waits no longer for a reply than for a connection."""
        timing = msgspec.structs.replace(self.timing, idle_read_s=self.timing.connect_s)
        return Link(self.token, timing)

    def call(
        self, url: str, call: Call[Reply], *, request_id: str = "", wait_s: float = 0
    ) -> Reply:
        """`wait_s` is how long the daemon may hold the call on purpose, as in a long poll."""
        body = msgspec.json.encode(call)
        if len(body) > MAX_MESSAGE_BYTES:
            raise InvalidError(f"A {type(call).__name__} call is over the limit of 1 MiB.")
        route = f"{url}/rpc/{type(call).__name__}"
        reply = self.send("POST", route, body, request_id=request_id, wait_s=wait_s)
        return cast(Reply, _reply_decoder(type(call)).decode(reply))

    def send(
        self,
        method: str,
        url: str,
        body: bytes | list[bytes] = b"",
        *,
        request_id: str = "",
        wait_s: float = 0,
    ) -> bytes:
        with self.stream(method, url, body, request_id=request_id, wait_s=wait_s) as reply:
            return b"".join(iter(lambda: reply.read(1 << 20), b""))

    @contextmanager
    def stream(
        self,
        method: str,
        url: str,
        body: bytes | list[bytes] = b"",
        *,
        request_id: str = "",
        wait_s: float = 0,
    ) -> Iterator[Readable]:
        """The reply's body. One that is cut short, stalls or trickles raises `UnavailableError`."""
        pieces: Iterable[bytes] = [body] if isinstance(body, bytes) else body
        request = requests.PreparedRequest()
        request.method, request.url, request.body = method, url, cast(bytes, body)
        request.headers = CaseInsensitiveDict(
            {
                "Authorization": f"Bearer {self.token}",
                "Content-Length": str(sum(map(len, pieces))),
                REQUEST_ID: request_id,
            }
        )
        idle_s = self.timing.idle_read_s
        # urllib3 applies the connect timeout to sending too, and a busy disk may hold up a block.
        connect_s = self.timing.connect_s if isinstance(body, bytes) else idle_s
        try:
            # Going below Session saves time, and with it go proxy variables and .netrc.
            adapter = _adapter(os.getpid())
            timeout = connect_s, idle_s + wait_s
            with adapter.send(request, stream=True, timeout=timeout, verify=_trusted(url)) as reply:
                # A reply that is cut inside its headers would pass for one with no body.
                if reply.raw.length_remaining is None and not reply.raw.chunked:
                    raise UnavailableError(f"{_origin(url)} did not finish its reply")
                if reply.status_code >= 400:
                    raise _remote_error(url, reply)
                yield reply.raw
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _unreachable(url, error) from None


@functools.cache
def _adapter(pid: int) -> Adapter:
    """Keyed by pid, since a forked child must not share its parent's connections."""
    return Adapter()


def _trusted(url: str) -> str | bool:
    """Only the cluster's own authority is trusted with the token."""
    if not url.startswith("https:"):
        return True
    authority = os.environ.get("DFS_CA", "")
    if not os.path.isfile(authority):
        raise AccessError(f"{_origin(url)} uses TLS. Set DFS_CA to the path of its ca.pem.")
    return authority


@functools.cache
def _reply_decoder(call_type: Any) -> msgspec.json.Decoder[Any]:
    (reply_type,) = typing.get_args(call_type.__orig_bases__[0])
    return msgspec.json.Decoder(reply_type)


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3])


def _remote_error(url: str, reply: requests.Response) -> DfsError:
    try:
        failure = msgspec.json.decode(reply.content, type=Failure)
    except msgspec.DecodeError:
        return UnavailableError(f"{_origin(url)} answered HTTP {reply.status_code} {reply.reason}")
    return DfsError.by_name.get(failure.error, DfsError)(failure.message)


def _unreachable(url: str, error: BaseException) -> DfsError:
    while cause := error.__cause__ or error.__context__:
        error = cause
        if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
            break
    if isinstance(error, ConnectionRefusedError):
        return RefusedError(f"{_origin(url)} refused the connection")
    if isinstance(error, ssl.SSLCertVerificationError):
        return AccessError(
            f"{_origin(url)} is not trusted: {error.verify_message.rstrip('.')}. "
            "Check DFS_CA, and use a name that the host's certificate lists."
        )
    return UnavailableError(f"{_origin(url)} did not answer: {error}")
