"""A WebHDFS request: `/webhdfs/v1/PATH?op=OP&NAME=VALUE`, decoded once and checked."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote

from dfs import paths, wire
from dfs.errors import InvalidError

PREFIX = "/webhdfs/v1"
MAX_NUMBER = 2**63 - 1


@dataclass
class Query:
    """As in HDFS, the case of a name is ignored, and so is a name that means nothing here."""

    method: str
    raw_path: str
    parameters: dict[str, str] = field(repr=False)
    user: str = ""

    @classmethod
    def parse(cls, method: str, target: str) -> "Query":
        """`target` is as the request line has it: `+` is a space only after the `?`."""
        path, _, query = target.partition("?")
        try:
            pairs = parse_qsl(query, errors="strict")
            path = unquote(path, errors="strict")
        except UnicodeDecodeError:
            raise InvalidError("A path or parameter must be valid UTF-8.") from None
        parameters = {name.lower(): value for name, value in reversed(pairs)}
        return cls(method, path.removeprefix(PREFIX), parameters)

    @property
    def path(self) -> str:
        return paths.normalize(self.raw_path)

    @property
    def op(self) -> str:
        return self.text("op").upper()

    def text(self, name: str) -> str:
        return self.parameters.get(name, "")

    def flag(self, name: str, default: bool = False) -> bool:
        given = self.text(name).lower()
        if given not in ("", "true", "false"):
            raise self.refuse(name, "true or false")
        return given == "true" if given else default

    def number(self, name: str, least: int = 0, most: int = MAX_NUMBER) -> int | None:
        given = self.text(name)
        if given in ("", "null"):
            return None
        if not (re.fullmatch(r"-?[0-9]{1,19}", given) and least <= int(given) <= most):
            raise self.refuse(name, f"a whole number from {least:,} to {most:,}")
        return int(given)

    def replication(self) -> int | None:
        return self.number("replication", 1, wire.MAX_REPLICATION)

    def permission(self, default: int) -> int:
        given = self.text("permission")
        if given and not re.fullmatch(r"0{0,4}1?[0-7]{1,3}", given):
            raise self.refuse("permission", "an octal number from 0 to 1777")
        return int(given, 8) if given else default

    def name(self, name: str) -> str | None:
        """A user or a group."""
        given = self.text(name)
        if len(given) > 255 or "/" in given or not given.isprintable():
            raise self.refuse(name, "a name of up to 255 printable characters, without `/`")
        return given or None

    def byte_range(self, size_bytes: int = MAX_NUMBER) -> range:
        """What `offset` and `length` select from a file of this size."""
        start, length = self.number("offset") or 0, self.number("length")
        return range(start, size_bytes if length is None else min(start + length, size_bytes))

    def refuse(self, name: str, wanted: str) -> InvalidError:
        shown = self.text(name)[:80]
        return InvalidError(
            f'Invalid value for webhdfs parameter "{name}": {shown!r} is not {wanted}.'
        )


def http_url(daemon_url: str, path: str) -> str:
    return f"{daemon_url}{PREFIX}{quote(path)}"


def hadoop_url(namenode_url: str) -> str:
    """How Hadoop names the file system: `webhdfs://HOST:PORT`, or `swebhdfs://` with TLS."""
    scheme, _, address = namenode_url.partition("://")
    return f"{'swebhdfs' if scheme == 'https' else 'webhdfs'}://{address}"
