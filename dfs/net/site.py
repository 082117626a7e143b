"""Where a daemon runs: in a local cluster's folder, or on a host of its own, from a YAML file."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from dfs.errors import InvalidError
from dfs.home import DaemonFolder, Home
from dfs.net.credentials import Credentials
from dfs.settings import Port, Settings, load_settings, make_settings, read_yaml
from dfs.wire import Label, NodeId

Role = Literal["namenode", "datanode"]
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
DEFAULT_PORTS = {"namenode": 9870, "datanode": 9864}


class HostFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`conf/hosts/` explains each field. Folders are relative to the file."""

    directory: str
    credentials: str
    advertise: Label
    bind: str = "0.0.0.0"
    port: Port | None = None
    aliases: list[Label] = []
    insecure: bool = False
    namenode: str | None = None
    id: NodeId | None = None
    rack: Label | None = None
    settings: dict[str, Any] = {}


@dataclass(frozen=True)
class Site:
    name: str
    folder: DaemonFolder
    settings: Settings
    token: str
    namenode: str | Home
    port: int
    bind: str = "127.0.0.1"
    hosts: tuple[str, ...] = LOOPBACK_HOSTS  # the names that it answers to; it advertises the first
    tls: ssl.SSLContext | None = None

    def __repr__(self) -> str:
        return f"Site({self.name!r})"  # without the token

    @property
    def is_local(self) -> bool:
        return isinstance(self.namenode, Home)

    def url(self, port: int) -> str:
        host = f"[{self.hosts[0]}]" if ":" in self.hosts[0] else self.hosts[0]
        return f"{'https' if self.tls else 'http'}://{host}:{port}"


def local_site(home: Home, node: str | None) -> Site:
    settings, token = load_settings(home.settings_file), home.read_token()
    if node is None:
        return Site("namenode", home.namenode, settings, token, home, settings.port)
    return Site(node, home.datanode(node), settings, token, home, port=0)


def host_site(path: Path, role: Role) -> Site:
    try:
        file = msgspec.convert(read_yaml(path), HostFile)
        name = role if role == "namenode" else file.id or _node_id(file.advertise)
    except msgspec.ValidationError as error:
        raise InvalidError(f"{path}: {error}. See docs/deployment.md.") from None
    scheme = "http://" if file.insecure else "https://"
    if role == "datanode" and not (file.namenode or "").startswith(scheme):
        raise InvalidError(f"{path}: `namenode` must be its URL, such as {scheme}head:9870.")

    settings = make_settings(file.settings, f"{path}: settings")
    if file.rack:
        settings = replace(settings, racks={name: file.rack})
    if settings.tokenless_webhdfs:
        raise InvalidError(f"{path}: `tokenless_webhdfs` is only for a cluster on loopback.")
    credentials = Credentials(path.absolute().parent / file.credentials)
    # Every link of this process trusts the cluster's authority, and so do those of its tasks.
    os.environ["DFS_CA"] = str(credentials.authority_file)
    return Site(
        name=name,
        folder=DaemonFolder(path.absolute().parent / file.directory),
        settings=settings,
        token=credentials.read_token(),
        namenode=(file.namenode or "").rstrip("/"),
        port=DEFAULT_PORTS[role] if file.port is None else file.port,
        bind=file.bind,
        hosts=tuple(host.lower() for host in (file.advertise, *file.aliases, *LOOPBACK_HOSTS)),
        tls=None if file.insecure else credentials.server_context(file.advertise),
    )


def _node_id(host: str) -> str:
    return str(msgspec.convert(host.replace(":", "-").strip("-")[:63], NodeId))
