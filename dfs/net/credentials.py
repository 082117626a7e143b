"""The token and certificates of a cluster that spans hosts.

token, ca.pem   what every daemon and client needs
ca.key          signs certificates, and stays where it was made
HOST/           the folder to copy to that host: token, ca.pem and host.pem
"""

import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dfs.disk import Disk
from dfs.errors import AccessError, InvalidError
from dfs.home import Home, require_private

_HOST = re.compile(r"[a-z0-9:][a-z0-9.:-]{0,252}")


@dataclass(frozen=True)
class Credentials:
    path: Path

    @property
    def authority_file(self) -> Path:
        return self.path / "ca.pem"

    @property
    def host_file(self) -> Path:
        return self.path / "host.pem"

    def read_token(self) -> str:
        self._require(self.path / "token")
        return Home(self.path).read_token()

    def server_context(self, host: str) -> ssl.SSLContext:
        self._require(self.authority_file)
        self._require(self.host_file)
        require_private(self.host_file)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.host_file)
            _shake_hands(context, ssl.create_default_context(cafile=self.authority_file), host)
        except ssl.SSLError as error:
            raise AccessError(
                f"{self.host_file} is no good for {host}: {error}. "
                f"Make one with `dfs cluster credentials FOLDER {host}`."
            ) from None
        return context

    def issue(self, hosts: Sequence[Sequence[str]]) -> list[Path]:
        """A folder for each host, given as its names. An earlier token and authority are kept."""
        import trustme  # slow to import

        for name in (name for names in hosts for name in names):
            if not _HOST.fullmatch(name) or name in ("token", "ca.pem", "ca.key"):
                raise InvalidError(f"{name!r} is not a host's name or address.")
        disk, key_file = Disk(), self.path / "ca.key"
        if not key_file.exists():
            if self.path.exists() and any(self.path.iterdir()):
                raise InvalidError(f"{self.path} holds other files. Name a new or empty folder.")
            Home(self.path).create_token()
            new = trustme.CA(organization_name="minidoop", organization_unit_name="cluster")
            disk.replace(self.authority_file, new.cert_pem.bytes())
            disk.replace(key_file, new.private_key_pem.bytes())
        authority = trustme.CA.from_pem(self.authority_file.read_bytes(), key_file.read_bytes())
        for names in hosts:
            host = Credentials(self.path / names[0])
            certificate = authority.issue_cert(
                *names, organization_name="minidoop", organization_unit_name="host"
            )
            disk.make_folder(host.path)
            disk.replace(host.path / "token", self.read_token().encode())
            disk.replace(host.authority_file, self.authority_file.read_bytes())
            disk.replace(host.host_file, certificate.private_key_and_cert_chain_pem.bytes())
        return [self.path / names[0] for names in hosts]

    def _require(self, file: Path) -> None:
        if not file.is_file():
            raise AccessError(
                f"{file} is missing. Copy this host's folder from `dfs cluster credentials` there."
            )


def _shake_hands(server: ssl.SSLContext, client: ssl.SSLContext, host: str) -> None:
    """Check a certificate as peers will, so that a wrong one fails here and not at each of them."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    caller = client.wrap_bio(down, up, server_hostname=host)
    answerer = server.wrap_bio(up, down, server_side=True)
    for side in (caller, answerer, caller):
        try:
            side.do_handshake()
        except ssl.SSLWantReadError:
            continue
