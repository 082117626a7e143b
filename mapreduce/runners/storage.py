"""Inputs and outputs that are reached through fsspec."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsspec.implementations.local import LocalFileSystem

from dfs.errors import InvalidError
from mapreduce.protocol import InputFile, JobSpec
from mapreduce.scheduler.inputs import HIDDEN_PREFIXES, Entry, check_output_spares_inputs
from mapreduce.urls import open_url, reaching


def local_url(path: str) -> str:
    """A path on disk as a URL that means the same from any folder. Other URLs are kept."""
    if not path:
        raise InvalidError("An empty path names no file. Give a path or a URL.")
    if path.startswith("file://") or not re.match(r"[A-Za-z][\w+.:-]*://", path):
        return "file://" + os.path.abspath(os.path.expanduser(path.removeprefix("file://")))
    return path


class FsspecTree:
    """A `Tree` for any URL."""

    def stat(self, url: str) -> Entry | None:
        fs, path = _open(url)
        with reaching(url), suppress(FileNotFoundError, NotADirectoryError):
            return _disk_entry(path) if isinstance(fs, LocalFileSystem) else _entry(fs.info(path))
        return None

    def children(self, url: str) -> Iterator[Entry]:
        fs, path = _open(url)
        if isinstance(fs, LocalFileSystem):
            # A hidden socket or broken link, such as an editor leaves, is no reason to fail.
            paths = (os.path.join(path, name) for name in os.listdir(path))
            return (_disk_entry(p) for p in paths if os.path.isfile(p) or not _is_odd_hidden(p))
        # An object store may list a folder's own marker among its children.
        with reaching(url):
            infos = fs.ls(path, detail=True)
        return (_entry(info) for info in infos if info["name"].rstrip("/") != path.rstrip("/"))


def check_output_is_safe(spec: JobSpec, files: list[InputFile]) -> None:
    """Refuse an output that holds an input or the working folder, however either is spelled."""
    check_output_spares_inputs(spec.output, files)
    output = _canonical(spec.output)
    urls = [*(file.url for file in files), *(url for item in spec.inputs for url in item.urls)]
    check_output_spares_inputs(output, (InputFile(_canonical(url), 0, 0) for url in urls))
    if (_canonical(local_url(".")) + "/").startswith(output.rstrip("/") + "/"):
        raise InvalidError(
            f"{spec.output}: writing the output here would replace the working folder. "
            "Name a new folder."
        )


def check_output_can_be_made(url: str) -> None:
    """Find out now, and not when the job's last stage begins to write."""
    fs, path = _open(url)
    if isinstance(fs, LocalFileSystem):
        parent = next((parent for parent in Path(path).parents if parent.exists()), Path(path))
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise InvalidError(
                f"{url}: {parent} is not a folder that you can write to. Choose another output."
            )


def _open(url: str) -> tuple[Any, str]:
    fs, path = open_url(url)
    if "memory" in fs.protocol:
        raise InvalidError(f"{url}: tasks run in other processes, which cannot see it. Use a file.")
    return fs, path


def _canonical(url: str) -> str:
    fs, path = _open(url)
    if isinstance(fs, LocalFileSystem):
        return f"file://{os.path.realpath(path)}"
    protocol = fs.protocol if isinstance(fs.protocol, str) else fs.protocol[0]
    return f"{protocol}://{posixpath.normpath(path)}"


def _entry(info: dict[str, Any]) -> Entry:
    name, is_directory = posixpath.basename(info["name"].rstrip("/")), info["type"] == "directory"
    if info["size"] is None and not is_directory:
        raise InvalidError(f"{info['name']}: its size is unknown. Copy it to a file first.")
    return Entry(name, is_directory, info["size"] or 0)


def _disk_entry(path: str) -> Entry:
    status = os.stat(path)  # follows links
    is_directory = stat.S_ISDIR(status.st_mode)
    if not is_directory and not stat.S_ISREG(status.st_mode):
        raise InvalidError(f"{path}: a pipe or device cannot be split. Save it to a file first.")
    return Entry(os.path.basename(path), is_directory, status.st_size)


def _is_odd_hidden(path: str) -> bool:
    return os.path.basename(path).startswith(HIDDEN_PREFIXES) and not os.path.isdir(path)
