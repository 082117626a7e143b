"""`LocalCluster`: a real cluster for the length of a `with` block."""

import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dfs.client import Client
from dfs.cluster.faults import corrupt_replica, slow_tasks
from dfs.cluster.launcher import Launcher
from dfs.cluster.processes import Lifeline
from dfs.cluster.state import saved_settings
from dfs.errors import InvalidError
from dfs.home import Home
from dfs.settings import make_settings

if TYPE_CHECKING:
    from dfs.filesystem import DfsFileSystem


class LocalCluster:
    """A NameNode and DataNodes on free ports. They end with this process, however it ends.

    Keywords are settings: `LocalCluster(datanodes=3, block_size_bytes="1M")`. The data is in a
    temporary folder that `close` deletes, unless `home` names a folder to keep it in.
    Daemons are named `namenode`, `dn1`, `dn2`...
    """

    def __init__(self, *, home: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self.settings = make_settings({"port": 0, **settings})
        self._temporary = None
        if home is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="minidoop-")
            home = self._temporary.name
        self.home = Home.find(home)
        self._lifeline = Lifeline()
        self._launcher = Launcher(self.home, self._lifeline)

    def __repr__(self) -> str:
        return f"LocalCluster(home={str(self.home.path)!r})"

    def __enter__(self) -> Self:
        if self.home.any_running():  # leaving the block would stop it
            raise InvalidError(f"A cluster is already running in {self.home.path}. Stop it first.")
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """The NameNode's, which also serves WebHDFS."""
        running = self.home.namenode.running()
        if not running or not running.url:
            raise self.home.no_cluster()
        return running.url

    @property
    def token(self) -> str:
        return self.home.read_token()

    @property
    def env(self) -> dict[str, str]:
        """Variables that point commands and `dfs://` URLs at this cluster, and at no other."""
        return {"DFS_HOME": str(self.home.path), "DFS_URL": "", "DFS_TOKEN": ""}

    @cached_property
    def client(self) -> Client:
        return Client(home=self.home.path, timing=self.settings.timing)

    @cached_property
    def filesystem(self) -> "DfsFileSystem":
        from dfs.filesystem import DfsFileSystem

        return DfsFileSystem(home=str(self.home.path))

    @property
    def datanodes(self) -> list[str]:
        return self.home.datanode_ids()

    def pid(self, name: str) -> int | None:
        running = self._launcher.folder(name).running()
        return running.pid if running else None

    def directory(self, name: str) -> Path:
        return self._launcher.folder(name).path

    def start(self) -> Self:
        """Start every daemon that is not running. Returns when files can be written."""
        self._launcher.start(self.settings)
        return self

    def stop(self) -> None:
        """Stop every daemon and keep the data, for a later `start`."""
        self._launcher.stop()

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self._lifeline.close()
            if self._temporary:
                self._temporary.cleanup()

    def add(self, rack: str | None = None) -> str:
        """Start one more DataNode, and return its id."""
        name = self._launcher.add(rack)
        self.settings = saved_settings(self.home)
        return name

    def kill(self, name: str) -> None:
        """End a daemon with SIGKILL. The NameNode notices a few seconds later."""
        self._launcher.kill(name)

    def revive(self, name: str) -> None:
        """Start a daemon again on its old data, and wait until it has rejoined."""
        self._launcher.revive(name)

    def pause(self, name: str) -> None:
        """Freeze a daemon and its tasks. Their connections stay open and silent."""
        self._launcher.pause(name)

    def resume(self, name: str) -> None:
        self._launcher.resume(name)

    def slow(self, name: str, factor: float = 20) -> None:
        """Make a DataNode's tasks `factor` times slower. 1 restores them."""
        slow_tasks(self._launcher, name, factor)

    def corrupt(self, path: str, *, block: int = 0, datanode: str | None = None) -> str:
        """Flip a byte in one replica of a file's block. Returns the DataNode that holds it."""
        return corrupt_replica(self.home, path, block, datanode)
