"""A local cluster's folder: its token, its settings, and one subfolder for each daemon."""

import fcntl
import os
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from dfs.disk import Disk
from dfs.errors import AccessError, IdentityError, NoClusterError


class Running(msgspec.Struct):
    pid: int
    url: str | None = None  # None until the daemon listens


@dataclass(frozen=True)
class DaemonFolder:
    """One daemon's folder. The system drops its lock with the process, so it is never stale."""

    path: Path

    @property
    def log_file(self) -> Path:
        return self.path / "daemon.log"

    def lock(self) -> None:
        """Own the folder until this process ends. Child programs do not inherit the lock."""
        Disk().make_folder(self.path)
        descriptor = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        for _ in range(25):  # `running` holds the lock for an instant
            if _try_lock(descriptor, fcntl.LOCK_EX):
                return self.announce(None)
            time.sleep(0.02)
        os.close(descriptor)
        holder = self.running()
        raise IdentityError(
            f"{self.path} is in use by process {holder.pid if holder else '?'}. Stop that first."
        )

    def announce(self, url: str | None) -> None:
        # Padded and written in place: a reader never finds it empty, and a full disk allows it.
        with open(self.path / "lock", "r+b") as file:
            file.write(msgspec.json.encode(Running(os.getpid(), url)).ljust(512))

    def running(self) -> Running | None:
        try:
            with open(self.path / "lock", "rb") as file:
                if _try_lock(file.fileno(), fcntl.LOCK_SH):
                    return None
                return msgspec.json.decode(file.read(), type=Running)
        except (FileNotFoundError, msgspec.DecodeError):
            return None


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> "Home":
        """The given folder, else `DFS_HOME`, else the user's state folder."""
        chosen = path or os.environ.get("DFS_HOME")
        if not chosen:
            import platformdirs

            chosen = platformdirs.user_state_path("minidoop") / "cluster"
        return cls(Path(chosen).expanduser().absolute())

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.yaml"

    @property
    def namenode(self) -> DaemonFolder:
        return DaemonFolder(self.path / "namenode")

    def datanode(self, node: str) -> DaemonFolder:
        return DaemonFolder(self.path / "datanodes" / node)

    def datanode_ids(self) -> list[str]:
        names = (folder.name for folder in self.path.glob("datanodes/*/"))
        return sorted(names, key=lambda name: (len(name), name))

    def any_running(self) -> bool:
        folders = [self.namenode, *map(self.datanode, self.datanode_ids())]
        return any(folder.running() for folder in folders)

    def no_cluster(self) -> NoClusterError:
        return NoClusterError(f"No cluster is running in {self.path}. Run `dfs cluster start`.")

    def create_token(self) -> None:
        if not self.token_file.exists():
            Disk().make_folder(self.path)
            self.path.chmod(0o700)
            Disk().replace(self.token_file, os.urandom(32).hex().encode())

    def read_token(self) -> str:
        if not self.token_file.exists():
            raise self.no_cluster()
        require_private(self.token_file)
        require_private(self.path)
        token = self.token_file.read_text().strip()
        if len(token) < 32:
            raise AccessError(f"{self.token_file} does not hold a token. Restore or remove it.")
        return token


def require_private(path: Path) -> None:
    if path.stat().st_mode & 0o077:
        raise AccessError(f"Other users can reach {path}. Run `chmod go= {path}`.")


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
