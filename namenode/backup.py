"""Copying the metadata out and back: `python -m namenode.backup FOLDER save|load FILE`."""

import argparse
import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from dfs.disk import Disk
from dfs.errors import DfsError, ExistsError, IdentityError, NotFoundError, StorageError
from dfs.home import DaemonFolder
from namenode.metadata import storage


def save(folder: DaemonFolder, target: Path) -> None:
    """Safe while the NameNode runs: the copy is one snapshot."""
    if target.exists():
        raise ExistsError(f"{target}: File exists")
    copy = _copy(folder.path / storage.FILE_NAME, target)
    Disk().rename(copy, target)
    Disk().sync(target.parent)
    Disk().replace(folder.path / storage.LAST_BACKUP, os.fsencode(target))


def load(namenode: DaemonFolder, source: Path) -> None:
    """The metadata that was there is kept beside it, and the cluster starts read-only."""
    namenode.lock()
    folder, disk = namenode.path, Disk()
    copy = _copy(source, folder / storage.FILE_NAME)
    with closing(storage.connect(copy, read_only=False)) as db:
        db.execute("UPDATE cluster SET outdated = 1")
    replaced = folder / f"replaced-{time.time_ns()}"
    disk.make_folder(replaced)
    for suffix in ("", "-wal", "-shm"):  # a log left behind would be replayed onto the backup
        if (file := folder / f"{storage.FILE_NAME}{suffix}").exists():
            disk.rename(file, replaced / file.name)
    disk.sync(replaced)
    disk.rename(copy, folder / storage.FILE_NAME)
    disk.sync(folder)


def _copy(source: Path, target: Path) -> Path:
    """A checked and synced copy, beside `target`."""
    if not source.is_file():
        raise NotFoundError(f"{source}: No such file")
    copy = target.with_name(f"{target.name}.{os.getpid()}.new")
    with closing(storage.connect(source, read_only=True)) as original:
        if storage.check(original, source) == 0:
            raise IdentityError(f"{source} holds no metadata.")
        try:
            Disk().write(copy, [])
            with closing(storage.connect(copy, read_only=False)) as duplicate:
                original.backup(duplicate)
                duplicate.execute("PRAGMA journal_mode=DELETE")  # so that it is a single file
            Disk().sync(copy)
        except (OSError, sqlite3.Error) as error:
            Disk().remove(copy)
            cause = getattr(error, "strerror", error)
            raise StorageError(f"Cannot write {target}: {cause}.") from None
    return copy


def main() -> None:
    parser = argparse.ArgumentParser("namenode.backup")
    parser.add_argument("folder", type=Path, help="the NameNode's")
    parser.add_argument("action", choices=["save", "load"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    try:
        action = save if arguments.action == "save" else load
        action(DaemonFolder(arguments.folder), arguments.file.absolute())
    except (DfsError, OSError, sqlite3.Error) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
