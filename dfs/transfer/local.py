"""This machine's disk as a `Store`."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dfs.errors import ExistsError, InvalidError
from dfs.replica import CHUNK_BYTES
from dfs.transfer.store import Entry, Pieces, Store


class LocalStore(Store):
    """Reading follows symbolic links. Writing follows only those that the user named."""

    def look_up(self, many: list[str]) -> list[Entry | None]:
        return [_look_up(path) for path in many]

    def children(self, folder: str) -> Iterable[Entry]:
        many = [os.path.join(folder, name) for name in sorted(os.listdir(folder or "."))]
        return filter(None, self.look_up(many))

    def walk(self, folder: str, ancestors: tuple[str, ...] = ()) -> Iterator[Entry]:
        real = os.path.realpath(folder)
        if real in ancestors:
            raise InvalidError(f"{folder}: this link leads back to a folder above it.")
        for name in sorted(os.listdir(folder or ".")):
            path = os.path.join(folder, name)
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                yield Entry(path, True, 0)
                yield from self.walk(path, (*ancestors, real))
            elif stat.S_ISREG(status.st_mode):
                yield Entry(path, False, status.st_size)
            else:  # reading a pipe or a device might never end
                raise InvalidError(f"{path}: only regular files and folders can be copied.")

    def read(self, many: list[str]) -> Iterator[Pieces]:
        return map(_read, many)

    def write(self, files: Iterable[tuple[str, Pieces]], *, overwrite: bool) -> None:
        name, made = f".dfs-{os.urandom(8).hex()}.part", {""}
        for path, pieces in files:
            if (folder := os.path.dirname(path)) not in made:
                os.makedirs(folder, exist_ok=True)
                made.add(folder)
            _save(path, os.path.join(folder, name), pieces, overwrite)

    def make_folders(self, many: list[str]) -> None:
        for path in many:
            os.makedirs(path, exist_ok=True)

    def check_inside(self, top: str, many: list[str]) -> None:
        if not os.path.isdir(top):
            return
        top = os.path.normpath(top)
        checked = {top, "", "/"}
        for path in map(os.path.normpath, many):
            while path not in checked:
                if os.path.islink(path):
                    raise InvalidError(f"{path}: a download does not write through a link.")
                checked.add(path)
                path = os.path.dirname(path)


def is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, such as /dev/null, which is written but never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _look_up(path: str) -> Entry | None:
    try:
        status = os.stat(path or ".")
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_directory = stat.S_ISDIR(status.st_mode)
    return Entry(path, is_directory, 0 if is_directory else status.st_size)


def _read(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while piece := file.read(CHUNK_BYTES):  # a whole chunk is sent on without a copy
            yield piece


def _save(path: str, temporary: str, pieces: Pieces, overwrite: bool) -> None:
    old = os.stat(path) if os.access(path, os.F_OK) else None
    if old and not stat.S_ISREG(old.st_mode):
        with open(path, "wb") as stream:
            return stream.writelines(pieces)
    if old:
        path = os.path.realpath(path)
        temporary = os.path.join(os.path.dirname(path), os.path.basename(temporary))
    try:
        with open(temporary, "xb", buffering=CHUNK_BYTES // 8) as file:
            if old:
                os.chmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.writelines(pieces)
        if not overwrite and os.access(path, os.F_OK):
            raise ExistsError(f"{path}: File exists")
        os.replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
            error.filename = path
        raise
