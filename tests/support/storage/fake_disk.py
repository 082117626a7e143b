"""A disk that forgets what was not synced. Killing a process cannot show that: the cache stays."""

import shutil
from dataclasses import dataclass

from dfs.disk import Disk

FOLDER = object()


@dataclass(eq=False)
class File:
    data: bytes
    synced: bool = False


class FakeDisk(Disk):
    """Keeps real files under `root`, and beside them a record of what would survive a power cut.

    `on_point(name)` is called at each step, and may raise.
    """

    def __init__(self, root, on_point=lambda name: None):
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.on_point = root, on_point
        self._visible, self._durable = {}, {}
        self._unsynced = []  # (folder, {path: what it now names}), oldest first

    def write(self, path, pieces):
        super().write(path, [])
        self._change(path.parent, {path: (file := File(b""))})
        file.data = b"".join(pieces)
        super().write(path, [file.data[: len(file.data) // 2]])
        self.on_point("write")
        super().write(path, [file.data])

    def sync(self, path):
        if not path.is_dir():
            self.on_point("sync file")
            self._visible[path].synced = True
            return
        self.on_point("sync folder")
        waiting = []
        for folder, names in self._unsynced:
            if folder == path:
                self._durable |= names
                # An older change to the same name can no longer surface.
                waiting = [(f, {p: old[p] for p in old if p not in names}) for f, old in waiting]
            else:
                waiting.append((folder, names))
        self._unsynced = waiting

    def rename(self, source, target):
        self.on_point("rename")
        super().rename(source, target)
        self._change(target.parent, {source: None, target: self._visible[source]})

    def remove(self, path):
        if path.exists():
            self.on_point("remove")
            super().remove(path)
            self._change(path.parent, {path: None})

    def make_folder(self, path):
        if not path.is_dir():
            self._change(path.parent, {path: FOLDER})
        super().make_folder(path)

    def rot(self, path):
        file = self._visible[path]
        file.data = file.data[:-1] + bytes([file.data[-1] ^ 1])
        path.write_bytes(file.data)

    def cut_power(self, rng=None):
        """Everything unsynced is lost or, given `rng`, each piece meets its own fate."""
        for _, names in self._unsynced:
            if rng and rng.random() < 0.5:
                self._durable |= names
        shutil.rmtree(self.root)
        self.root.mkdir()
        survivors = {}
        for path, file in sorted(self._durable.items()):
            if file and path.parent.is_dir():
                survivors[path] = file
                if file is FOLDER:
                    path.mkdir()
                    continue
                if not file.synced:
                    data, torn = file.data, file.data[: len(file.data) // 2]
                    fates = [data, torn, torn.ljust(len(data), b"\0"), b""]
                    file.data, file.synced = rng.choice(fates) if rng else b"", True
                path.write_bytes(file.data)
        self._visible, self._durable, self._unsynced = survivors, dict(survivors), []

    def _change(self, folder, names):
        self._visible |= names
        self._unsynced.append((folder, names))
