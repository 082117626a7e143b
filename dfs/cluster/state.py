"""What the launcher keeps in a cluster's folder, and how it tells that from a user's files."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import yaml

from dfs.disk import Disk
from dfs.errors import AccessError, IdentityError
from dfs.home import Home, Running
from dfs.settings import Settings, load_settings


def holds_cluster(home: Home) -> bool:
    return _marker(home).exists()


def require_own(home: Home) -> None:
    if not holds_cluster(home):
        raise home.no_cluster()
    if _marker(home).stat().st_uid != os.getuid():
        raise AccessError(f"The cluster in {home.path} is another user's. Set DFS_HOME to yours.")


@contextmanager
def claim(home: Home) -> Iterator[None]:
    """Mark the folder as a cluster's, and keep other launchers out of it meanwhile."""
    taken = [path.name for path in _contents(home) if os.path.lexists(path)]
    if taken and not holds_cluster(home):
        raise IdentityError(
            f"{home.path} holds `{taken[0]}`, which `dfs cluster start` did not make. "
            "Set DFS_HOME to a new or empty folder."
        )
    Disk().make_folder(home.path)
    with open(_marker(home), "ab") as marker:
        require_own(home)
        fcntl.flock(marker, fcntl.LOCK_EX)
        yield


def saved_settings(home: Home) -> Settings:
    """Those of the last start."""
    is_saved = holds_cluster(home) and home.settings_file.exists()
    return load_settings(home.settings_file) if is_saved else Settings()


def save_settings(home: Home, settings: Settings) -> None:
    text = yaml.safe_dump(msgspec.to_builtins(settings), sort_keys=False)
    Disk().replace(home.settings_file, text.encode())


def last_url(home: Home) -> str | None:
    """Where the NameNode listens, or last did."""
    try:
        return msgspec.json.decode((home.namenode.path / "lock").read_bytes(), type=Running).url
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def erase(home: Home) -> None:
    """Remove a stopped cluster, and its folder unless something else is in there."""
    for path in [*_contents(home), _marker(home)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    with suppress(OSError):
        home.path.rmdir()


def _marker(home: Home) -> Path:
    return home.path / "minidoop.lock"


def _contents(home: Home) -> list[Path]:
    return [home.namenode.path, home.path / "datanodes", home.settings_file, home.token_file]
