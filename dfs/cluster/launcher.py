"""Running the daemons of the cluster in one folder. They are started by name, never imported."""

import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from dfs import wire
from dfs.cluster import processes, state
from dfs.errors import DfsError, InvalidError, UnavailableError
from dfs.home import DaemonFolder, Home
from dfs.settings import Settings, make_settings

NAMENODE = "namenode"
START_S = 120


class Launcher:
    """Daemons are named `namenode`, `dn1`, `dn2`... With a lifeline, they end with this process."""

    def __init__(self, home: Home, lifeline: processes.Lifeline | None = None) -> None:
        self.home = home
        self._lifeline = lifeline
        self._children: dict[str, processes.Child] = {}

    def names(self) -> list[str]:
        return [NAMENODE, *self.home.datanode_ids()]

    def folder(self, name: str) -> DaemonFolder:
        state.require_own(self.home)
        if name not in self.names():
            raise InvalidError(f"No daemon is named {name!r}. Choose {', '.join(self.names())}.")
        return self._folder(name)

    def start(self, settings: Settings | None = None) -> list[str]:
        """Start each daemon that is not running, wait until files can be written, and name them.

        The settings are remembered. DataNodes from earlier starts always return, as they hold data.
        """
        with state.claim(self.home):
            settings = settings or state.saved_settings(self.home)
            count = max(settings.datanodes, len(self.home.datanode_ids()))
            settings = replace(settings, datanodes=count)
            if self.home.namenode.running():
                _refuse_changes(state.saved_settings(self.home), settings)
            elif not _is_free(settings.port):
                raise InvalidError(
                    f"Port {settings.port} is in use. "
                    "Choose another with --port, or a free one with --port 0."
                )
            self.home.create_token()
            self.home.read_token()  # refuses loose permissions before any daemon does
            state.save_settings(self.home, settings)
            wanted = dict.fromkeys([*self.names(), *(f"dn{n + 1}" for n in range(count))])
            return self._launch(list(wanted))

    def stop(self) -> bool:
        """Returns whether anything was running."""
        if not state.holds_cluster(self.home):
            return False
        with state.claim(self.home):
            was_running = self.home.any_running()
            self._end(self.names(), signal.SIGTERM)
        return was_running

    def destroy(self) -> bool:
        """Stop, and delete every stored file. Returns whether there was a cluster."""
        if not state.holds_cluster(self.home):
            return False
        with state.claim(self.home):
            self._end(self.names(), signal.SIGTERM)
            state.erase(self.home)
        return True

    def add(self, rack: str | None = None) -> str:
        """Start one more DataNode, and return its id."""
        self.require_running(NAMENODE)
        with state.claim(self.home):
            saved = state.saved_settings(self.home)
            name = f"dn{saved.datanodes + 1}"
            racks = {**saved.racks, name: rack} if rack else saved.racks
            changes = {"datanodes": saved.datanodes + 1, "racks": racks}
            state.save_settings(self.home, make_settings(msgspec.to_builtins(saved) | changes))
            self._launch([name])
        return name

    def kill(self, name: str) -> None:
        """End a daemon without warning, as a power cut would."""
        self.require_running(name)
        self._end([name], signal.SIGKILL)

    def revive(self, name: str) -> bool:
        """Start a daemon again on its old data. Returns False if it was running."""
        self.folder(name)
        if not self.home.any_running():
            raise self.home.no_cluster()
        with state.claim(self.home):
            return bool(self._launch([name]))

    def pause(self, name: str) -> None:
        """Freeze a daemon and its tasks. Their connections stay open and silent."""
        processes.pause(self.require_running(name))

    def resume(self, name: str) -> None:
        processes.resume(self.require_running(name))

    def back_up(self, file: Path) -> None:
        state.require_own(self.home)
        processes.copy_metadata(self.home.namenode, "save", file)

    def restore(self, file: Path) -> None:
        state.require_own(self.home)
        with state.claim(self.home):
            if self.home.namenode.running():
                raise InvalidError("The cluster is running. Run `dfs cluster stop` first.")
            processes.copy_metadata(self.home.namenode, "load", file)

    def _folder(self, name: str) -> DaemonFolder:
        return self.home.namenode if name == NAMENODE else self.home.datanode(name)

    def require_running(self, name: str) -> DaemonFolder:
        folder = self.folder(name)
        if not self.home.any_running():
            raise self.home.no_cluster()
        if not folder.running():
            raise InvalidError(f"{name} is not running. Run `dfs cluster revive {name}`.")
        return folder

    def _end(self, names: list[str], number: signal.Signals) -> None:
        processes.end([self._folder(name) for name in names], number)
        for name in names:
            if child := self._children.pop(name, None):
                child.process.kill()  # it may have been too young to hold its lock
                child.process.wait()

    def _launch(self, names: list[str]) -> list[str]:
        names = [name for name in names if not self._folder(name).running()]
        saved = state.saved_settings(self.home)
        # Where it can, a NameNode returns to the free port that it chose, for clients that hold it.
        last_port = _last_port(self.home) if NAMENODE in names and not saved.port else 0
        try:
            if last_port:
                state.save_settings(self.home, replace(saved, port=last_port))
            for name in names:
                module, args = (NAMENODE, []) if name == NAMENODE else ("datanode", [name])
                self._children[name] = processes.spawn(
                    self._folder(name), module, [str(self.home.path), *args], self._lifeline
                )
            failures = self._await_ready(names)
        except BaseException:
            self._end(names, signal.SIGTERM)
            raise
        finally:
            if last_port:
                state.save_settings(self.home, saved)
        if failures:  # the other daemons carry on, since one bad disk must not stop a cluster
            raise DfsError(" ".join(f"{name} did not start: {why}" for name, why in failures))
        return names

    def _await_ready(self, names: list[str]) -> list[tuple[str, str]]:
        """Returns the DataNodes that gave up, with their reasons."""
        from dfs.net.namenode import NameNodeLink  # imported while the daemons start

        link, namenode = NameNodeLink(self.home), self.home.namenode
        deadline = time.monotonic() + START_S
        while True:
            failures = {name: why for name in names if (why := self._children[name].failure())}
            if NAMENODE in failures:
                raise DfsError(f"The NameNode did not start: {failures[NAMENODE]}")
            waiting = [name for name in names if name not in failures]
            if not all((each := self._folder(name).running()) and each.url for name in waiting):
                ready = False
            elif not namenode.running() or processes.is_paused(namenode):
                ready = NAMENODE not in names  # there is nobody to join yet
            else:
                ready = False
                with suppress(UnavailableError):
                    ready = self._have_joined(waiting, link.call_once(wire.Status()))
            if ready:
                return list(failures.items())
            if time.monotonic() > deadline:
                raise DfsError(f"Not ready after {START_S} s. See {namenode.log_file}.")
            time.sleep(0.01)

    def _have_joined(self, names: list[str], status: wire.ClusterStatus) -> bool:
        if NAMENODE in names:
            if status.safe_mode and not status.read_only:
                return False
            names = [
                name
                for name in self.home.datanode_ids()
                if not processes.is_paused(self._folder(name))
            ]
        # By pid, since the NameNode may not yet have missed a node's last process.
        joined = {node.pid for node in status.datanodes if node.state not in ("suspect", "dead")}
        running = (self._folder(name).running() for name in names)
        return all(each.pid in joined for each in running if each)


def _refuse_changes(running: Settings, wanted: Settings) -> None:
    """Daemons read their settings once. More DataNodes can join, and port 0 is any port."""
    wanted = replace(wanted, datanodes=running.datanodes, port=wanted.port or running.port)
    for name in Settings.__struct_fields__:
        if getattr(wanted, name) != getattr(running, name):
            raise InvalidError(
                f"The cluster is already running, with another `{name}`. "
                "Run `dfs cluster stop` first."
            )


def _last_port(home: Home) -> int:
    """The port that the NameNode last had, if that is still free, or else 0."""
    port = urlsplit(state.last_url(home) or "").port or 0
    return port if _is_free(port) else 0


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
