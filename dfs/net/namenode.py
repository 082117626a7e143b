"""Finding the NameNode, and retrying until it answers."""

import logging
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from dfs.errors import AccessError, InvalidError, NoClusterError, UnavailableError
from dfs.home import Home
from dfs.net.link import Link, RefusedError
from dfs.settings import Timing
from dfs.wire import Call, Reply

T = TypeVar("T")
log = logging.getLogger(__name__)


def new_id() -> str:
    return os.urandom(16).hex()


@dataclass
class NameNodeLink:
    """Reaches the NameNode at a fixed URL, or wherever a local cluster's folder says it is."""

    location: str | Home
    token: str | None = None
    timing: Timing = field(default_factory=Timing)

    def __post_init__(self) -> None:
        self._found: tuple[Link, str] | None = None
        self._answered = False

    def __repr__(self) -> str:
        return f"NameNodeLink({self.location})"  # without the token

    @classmethod
    def find(
        cls,
        url: str | None = None,
        token: str | None = None,
        home: str | os.PathLike[str] | None = None,
        timing: Timing | None = None,
    ) -> "NameNodeLink":
        """Arguments come first, then `DFS_URL` and `DFS_TOKEN`, then the local cluster."""
        timing = timing or Timing()
        url = url or (None if home else os.environ.get("DFS_URL"))
        if not url:
            return cls(Home.find(home), token, timing)
        if not url.startswith(("http://", "https://")):
            raise InvalidError(f"{url!r} is not a NameNode's URL, such as http://127.0.0.1:9870.")
        url, local = url.rstrip("/"), Home.find(home)
        token = token or os.environ.get("DFS_TOKEN")
        if not token:
            running = local.namenode.running()
            if not running or running.url != url.replace("//localhost:", "//127.0.0.1:"):
                raise AccessError(f"No token for {url}. Set DFS_TOKEN to that cluster's token.")
            token = local.read_token()
        if not (token.strip().isascii() and token.strip().isprintable()):
            raise AccessError("DFS_TOKEN must hold the one line of the cluster's token file.")
        return cls(url, token.strip(), timing)

    @property
    def link(self) -> Link:
        """For requests to the cluster's DataNodes, which share the NameNode's token."""
        if self._found:
            return self._found[0]
        token = self.token or (isinstance(self.location, Home) and self.location.read_token())
        return Link(token or "", self.timing)

    @property
    def url(self) -> str:
        if self._found:
            return self._found[1]
        if isinstance(self.location, str):
            return self.location
        running = self.location.namenode.running()
        if not running or not running.url:
            raise RefusedError(f"the NameNode in {self.location.path} is not running")
        return running.url

    def call(self, call: Call[Reply], *, wait_s: float = 0) -> Reply:
        """Every try carries one request id, so the call takes effect once."""
        request_id = new_id()
        return self.retry(
            lambda link, url: link.call(url, call, request_id=request_id, wait_s=wait_s)
        )

    def call_once(self, call: Call[Reply], *, wait_s: float = 0) -> Reply:
        return self._try(lambda link, url: link.call(url, call, request_id=new_id(), wait_s=wait_s))

    def retry(self, request: Callable[[Link, str], T]) -> T:
        """Repeat a request, which must be safe to repeat, while the NameNode is unavailable."""
        waited_s, pause_s, may_have_run = 0.0, 0.02, False
        while True:
            started = time.monotonic()
            try:
                return self._try(request)
            except UnavailableError as error:
                may_have_run |= not isinstance(error, RefusedError)
                if not may_have_run:
                    self._require_cluster(error)
                if waited_s >= self.timing.retry_s:
                    outcome = " The outcome of the last call is unknown." if may_have_run else ""
                    raise UnavailableError(
                        f"Gave up on the NameNode after {waited_s:.0f} s: {error}.{outcome} "
                        "Check `dfs cluster status`."
                    ) from None
                time.sleep(random.uniform(pause_s / 2, pause_s))
                before_s = waited_s
                # Capped, so that a laptop's sleep does not use up the deadline.
                waited_s += min(time.monotonic() - started, self.timing.idle_read_s + 1)
                pause_s = min(2 * pause_s, 0.5)
                if before_s < 3 <= waited_s:
                    log.warning("Waiting for the NameNode: %s.", error)

    def _try(self, request: Callable[[Link, str], T]) -> T:
        found = self._found or (self.link, self.url)
        try:
            reply = request(*found)
        except (UnavailableError, AccessError):
            self._found = None  # the cluster may return on another port
            raise
        self._found, self._answered = found, True
        return reply

    def _require_cluster(self, error: UnavailableError) -> None:
        """Fail at once when there is nothing to wait for."""
        if isinstance(self.location, Home):
            if not self.location.any_running():
                raise self.location.no_cluster() from None
        elif not self._answered:
            raise NoClusterError(f"{error}. Check DFS_URL, or start that cluster.") from None
