"""Durable writes. All of them pass through `Disk`, so that a test can fail one or cut the power."""

import fcntl
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO


class Disk:
    def open(self, path: Path) -> BinaryIO:
        return open(path, "rb", buffering=0)

    def write(self, path: Path, pieces: Iterable[bytes]) -> None:
        """Create a file that only its owner can read. It is not yet durable."""
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(pieces)

    def sync(self, path: Path) -> None:
        """Make a file's bytes durable, or a folder's names."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            else:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def rename(self, source: Path, target: Path) -> None:
        os.replace(source, target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def make_folder(self, path: Path) -> None:
        if not path.is_dir():
            self.make_folder(path.parent)
            path.mkdir(0o700, exist_ok=True)
            self.sync(path.parent)

    def replace(self, path: Path, data: bytes) -> None:
        """After a crash, the file holds all of its old bytes or all of the new."""
        temporary = path.with_name(f"{path.name}.{os.getpid()}.new")
        self.write(temporary, [data])
        self.sync(temporary)
        self.rename(temporary, path)
        self.sync(path.parent)
