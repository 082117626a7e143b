"""Job output at an fsspec URL: attempts write beside it, and the commit moves the winners in.

On a disk or in the DFS one rename publishes the folder. An object store has no such rename, so
there the parts arrive one by one and `_SUCCESS` last.
"""

import errno
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fsspec.implementations.local import LocalFileSystem

from dfs.disk import Disk
from dfs.errors import InvalidError
from mapreduce.protocol import OutputFile
from mapreduce.scheduler.inputs import SUCCESS_MARKER, output_exists, output_is_file
from mapreduce.urls import open_url, reaching


class Staging:
    def __init__(self, output_url: str, job_id: str) -> None:
        self._url = output_url
        self._fs, path = open_url(output_url)
        self._output = path.rstrip("/")
        parent, name = posixpath.split(self._output)
        if not parent or not name:
            raise InvalidError(
                f"{output_url}: a root cannot be a job's output. Name a folder in it."
            )
        # The dot hides it from jobs that read the parent.
        self._folder = posixpath.join(parent, f".staging-{job_id}")
        self._on_disk = isinstance(self._fs, LocalFileSystem)

    def check_output(self, overwrite: bool) -> None:
        with reaching(self._url):
            if not self._fs.exists(self._output):
                return
            if self._fs.isfile(self._output):
                raise output_is_file(self._url)
            if not overwrite:
                raise output_exists(self._url)

    @contextmanager
    def create(self, attempt_id: str, name: str) -> Iterator[BinaryIO]:
        path = f"{self._folder}/{attempt_id}/{name}"
        self._fs.makedirs(posixpath.dirname(path), exist_ok=True)
        with self._fs.open(path, "wb") as file:
            yield file
        self._sync(path)

    def size_bytes(self, attempt_id: str, name: str) -> int:
        return int(self._fs.size(f"{self._folder}/{attempt_id}/{name}"))

    def publish(self, files: list[OutputFile], *, overwrite: bool, success_marker: bool) -> None:
        """Make the output out of the winners' files, each located by its attempt's id.

        After a crash, calling it again carries on from where it stopped.
        """
        gathered, cleared = f"{self._folder}/gathered", f"{self._folder}/cleared"
        ready = f"{self._folder}/ready"
        renames = self._on_disk or "dfs" in self._fs.protocol
        if renames and not self._fs.exists(gathered):
            self._gather(files, ready, success_marker)
            self._fs.pipe_file(gathered, b"")
        if not self._fs.exists(cleared):
            if not overwrite:
                self.check_output(overwrite)
            elif not renames:
                self._remove(f"{self._output}/{SUCCESS_MARKER}")
                self._remove(self._output)
            elif self._fs.exists(self._output):
                self._rename(self._output, f"{self._folder}/replaced")
            self._fs.pipe_file(cleared, b"")
        if not renames:
            self._gather(files, self._output, success_marker)
        elif self._fs.exists(ready):
            self._rename(ready, self._output)
            self._sync(posixpath.dirname(self._output))

    def discard(self) -> None:
        """Call once the job's end is recorded, whether or not it was published."""
        self._remove(self._folder)

    def _gather(self, files: list[OutputFile], target: str, success_marker: bool) -> None:
        self._fs.makedirs(target, exist_ok=True)
        folders = {target}
        for file in files:
            attempt_id, name = file.location.decode(), file.name
            folder = posixpath.dirname(f"{target}/{name}")
            if folder not in folders:
                self._fs.makedirs(folder, exist_ok=True)
                folders.add(folder)
            source = f"{self._folder}/{attempt_id}/{name}"
            if self._fs.exists(source) or not self._fs.exists(f"{target}/{name}"):
                self._rename(source, f"{target}/{name}")
        if success_marker:
            self._fs.pipe_file(f"{target}/{SUCCESS_MARKER}", b"")
        for folder in folders:
            self._sync(folder)

    def _rename(self, source: str, target: str) -> None:
        if not self._on_disk:
            self._fs.mv(source, target, recursive=True)
            return
        try:
            # fsspec's move would put one folder inside the other when two jobs race.
            os.rename(source, target)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                raise output_exists(self._url) from None
            raise

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm(path, recursive=True)

    def _sync(self, path: str) -> None:
        if self._on_disk:
            Disk().sync(Path(path))
