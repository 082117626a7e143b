"""Which files travel with a streaming job, and the names that its scripts see."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from dfs.errors import InvalidError
from mapreduce.streaming.scripts.surroundings import ARCHIVES

# An argument that names a larger file is more likely a coincidence than a script.
MAX_UNASKED_BYTES = 1 << 20


def as_url(path: str) -> str:
    """`hdfs:///` means the cluster at hand, as it does in Hadoop."""
    return re.sub(r"^hdfs:(//)?(?=/(?!/))", "dfs://", path)


class Shipping:
    """Entries are `PATH` or `PATH#NAME`."""

    def __init__(self, files: Iterable[str], archives: Iterable[str]) -> None:
        self.files: dict[str, str] = {}  # each path, by its name in the task's folder
        self._paths: dict[str, str] = {}
        for entry in files:
            self._add(entry, "")
        for entry in archives:
            self._add(entry, f"{ARCHIVES}/")

    def _add(self, entry: str, folder: str) -> None:
        path, _, name = (entry, "", "") if os.path.exists(entry) else entry.partition("#")
        name = name or os.path.basename(os.path.abspath(path))
        if not path or "/" in name or name in (".", "..", ARCHIVES):
            raise InvalidError(
                f"Cannot ship {entry!r}. Write PATH, or PATH#NAME with a plain name."
            )
        if os.path.normpath(self._paths.setdefault(name, path)) != os.path.normpath(path):
            raise InvalidError(
                f"{self._paths[name]} and {path} would both be shipped as {name}. "
                "Rename one with PATH#NAME."
            )
        self.files[folder + name] = as_url(path)

    def provide(self, words: tuple[str, ...]) -> tuple[str, ...]:
        """Ship the local scripts that a command names. Returns the command as tasks run it."""
        return tuple(self._provide(word, is_program=not n) for n, word in enumerate(words))

    def _provide(self, word: str, is_program: bool) -> str:
        path = Path(word)
        if path.is_absolute() or not os.path.isfile(word) or path.parts[0] in self._paths:
            return word
        if is_program and "/" not in word and shutil.which(word):
            return word
        if ".." in path.parts:
            return os.path.abspath(word)
        if is_program or path.stat().st_size <= MAX_UNASKED_BYTES:
            self.files[path.as_posix()] = os.path.abspath(word)
        return word
