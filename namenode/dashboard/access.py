"""Letting a browser in without giving it the token, which is as good as a shell.

Browsers send a host's cookies to all of its ports. So a one-time code buys a signed cookie that
opens the dashboard's pages and nothing else.
"""

import hashlib
import secrets
import threading
from collections.abc import Callable

from itsdangerous import TimestampSigner

from dfs.overview import LINK_LIFE_S

COOKIE_LIFE_S = 12 * 3600
MAX_UNUSED_CODES = 100


class Access:
    def __init__(self, token: str, now: Callable[[], float]) -> None:
        self._signer = TimestampSigner(token, salt="dashboard", digest_method=hashlib.sha256)
        self._now = now
        self._lock = threading.Lock()
        self._code_ends: dict[bytes, float] = {}  # by digest, so a look-up's time gives no hint

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        with self._lock:
            if len(self._code_ends) == MAX_UNUSED_CODES:
                del self._code_ends[next(iter(self._code_ends))]
            self._code_ends[_digest(code)] = self._now() + LINK_LIFE_S
        return code

    def redeem(self, code: str) -> str | None:
        """A cookie, unless the code is unknown, used or old."""
        with self._lock:
            end = self._code_ends.pop(_digest(code), None)
        return self._signer.sign("viewer").decode() if end and self._now() < end else None

    def accepts(self, cookie: str) -> bool:
        """Nothing is stored, so an open page outlives a restart of the NameNode."""
        return self._signer.validate(cookie, max_age=COOKIE_LIFE_S)


def _digest(code: str) -> bytes:
    return hashlib.sha256(code.encode()).digest()
