"""The two credentials made from the cluster's token: Hadoop tokens and tickets.

Neither reveals the token, so whoever finds one in a client's log cannot run code with it.
"""

import base64
import hmac
import time
from typing import Literal

import msgspec

from dfs.errors import AccessError, InvalidError

# A client may keep a file open for days, and goes on using the URL that it was first given.
TICKET_LIFE_S = 7 * 86400
MAX_FIELD_BYTES = 127  # beyond this, Hadoop spends more than a byte on a length


def make_hadoop_token(token: str, user: str, service: str, *, tls: bool = False) -> str:
    """The value of `HADOOP_TOKEN`. Java uses it only if `service` is the NameNode's `IP:port`."""
    kind = "SWEBHDFS delegation" if tls else "WEBHDFS delegation"
    fields = [user.encode(), _sign(token, "user", user).encode(), kind.encode(), service.encode()]
    if len(fields[0]) > MAX_FIELD_BYTES:
        raise InvalidError(f"A user's name may have at most {MAX_FIELD_BYTES} bytes.")
    return _encode(b"".join(bytes([len(field)]) + field for field in fields))


def read_hadoop_token(token: str, given: str) -> str | None:
    """The user that it names, or None unless it was made from `token`."""
    try:
        data = _decode(given)
        user, rest = data[1 : 1 + data[0]].decode(), data[1 + data[0] :]
        password = rest[1 : 1 + rest[0]]
    except (ValueError, IndexError):
        return None
    return user if hmac.compare_digest(password, _sign(token, "user", user).encode()) else None


class Ticket(msgspec.Struct, frozen=True, array_like=True):
    """Leave for one operation on one path, which a redirect carries to a DataNode."""

    op: Literal["OPEN", "GETFILECHECKSUM", "CREATE", "APPEND"]
    owner: str | None = None
    overwrite: bool = False
    replication: int | None = None
    block_size_bytes: int | None = None
    permission: int = 0o644
    expires_s: int = msgspec.field(default_factory=lambda: int(time.time()) + TICKET_LIFE_S)

    def seal(self, token: str, path: str) -> str:
        body = _encode(msgspec.json.encode(self))
        return f"{body}.{_sign(token, 'ticket', self.op, path, body)}"

    @classmethod
    def unseal(cls, token: str, op: str, path: str, given: str) -> "Ticket":
        body, _, signature = given.partition(".")
        if hmac.compare_digest(signature.encode(), _sign(token, "ticket", op, path, body).encode()):
            ticket = msgspec.json.decode(_decode(body), type=cls)
            if time.time() < ticket.expires_s:
                return ticket
        raise AccessError(
            "The ticket is missing, has expired, or is for another operation or path. "
            "Send the request to the NameNode, and follow its redirect."
        )


def _sign(token: str, *parts: str) -> str:
    return _encode(hmac.digest(token.encode(), msgspec.json.encode(parts), "sha256"))


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
