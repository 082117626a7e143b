"""Which cluster a DataNode's folder belongs to, and how far it has seen that cluster get."""

from pathlib import Path

import msgspec

from dfs.disk import Disk
from dfs.errors import IdentityError
from dfs.net.namenode import new_id
from dfs.replica import FORMAT_VERSION

FILE_NAME = "identity.json"


class Identity(msgspec.Struct):
    format_version: int
    storage_id: str
    cluster_id: str | None = None
    recalled_commit: int = 0

    @classmethod
    def load(cls, folder: Path) -> "Identity":
        path = folder / FILE_NAME
        try:
            identity = msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls(FORMAT_VERSION, new_id())
        except msgspec.DecodeError as error:
            raise IdentityError(
                f"{path} is damaged ({error}). Remove it to join again; the replicas are kept."
            ) from None
        if identity.format_version > FORMAT_VERSION:
            raise IdentityError(
                f"{folder} has format version {identity.format_version}, and this minidoop "
                f"reads up to {FORMAT_VERSION}. Upgrade minidoop."
            )
        return identity

    def save(self, folder: Path, disk: Disk) -> None:
        disk.replace(folder / FILE_NAME, msgspec.json.encode(self))
