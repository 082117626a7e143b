"""The file service: what a client's calls do to the namespace and the block map."""

import math
import threading

from dfs import wire
from dfs.errors import DfsError
from namenode.cluster import Cluster
from namenode.metadata import edits, references, trash, tree, uploads


class Files:
    """A `request_id` makes a repeated change take effect once."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._database = cluster, cluster.database
        self._timing = cluster.settings.timing
        self._lock = threading.Lock()
        with self._database.read() as db:  # after a restart, every writer gets a fresh lease
            self._lease_ends = dict.fromkeys(references.open_uploads(db), self._timing.lease_s)

    def stat(self, call: wire.Stat) -> list[wire.FileStatus | None]:
        with self._database.read() as db:
            return list(tree.find_many(db, call.paths))

    def list_page(self, call: wire.List) -> wire.Listing:
        with self._database.read() as db:
            return tree.list_page(db, call)

    def summarize(self, call: wire.Summarize) -> wire.Summary:
        with self._database.read() as db:
            return tree.summarize(db, call.path)

    def list_trash(self, call: wire.ListTrash) -> list[wire.TrashEntry]:
        with self._database.read() as db:
            return trash.list_page(db, call.after)

    def open(self, call: wire.Open) -> list[wire.LocatedFile]:
        with self._database.read() as db:
            found = map(tree.require, call.paths, tree.find_many(db, call.paths))
            files = [(status, tree.blocks_of(db, status)) for status in found]
        located = iter(self._cluster.locate([block for _, blocks in files for block in blocks]))
        return [wire.LocatedFile(status, [next(located) for _ in held]) for status, held in files]

    def make_directories(self, call: wire.MakeDirectories, request_id: str | None = None) -> None:
        self._cluster.change(lambda t: edits.make_directories(t, call), request_id)

    def rename(self, call: wire.Rename, request_id: str | None = None) -> None:
        self._cluster.change(lambda t: edits.rename(t, call), request_id)

    def rename_all(self, call: wire.RenameAll, request_id: str | None = None) -> None:
        self._cluster.change(lambda t: edits.rename_all(t, call), request_id)

    def set_attributes(self, call: wire.SetAttributes, request_id: str | None = None) -> None:
        self._cluster.change(lambda t: edits.set_attributes(t, call), request_id)

    def delete(self, call: wire.Delete, request_id: str | None = None) -> None:
        keep_s = self._timing.trash_s
        self._cluster.change(lambda t: trash.delete(t, call, keep_s), request_id, frees_space=True)

    def restore(self, call: wire.Restore, request_id: str | None = None) -> str:
        return self._cluster.change(lambda t: trash.restore(t, call), request_id)

    def empty_trash(self, _: wire.EmptyTrash, request_id: str | None = None) -> None:
        self._cluster.change(lambda t: trash.age(t, math.inf), request_id, frees_space=True)

    def allocate(self, call: wire.Allocate, request_id: str | None = None) -> wire.Allocation:
        self._cluster.require_writable()
        with self._cluster.locked() as manager:
            nodes = manager.place(call)
        self.renew_lease(call.upload)
        block_ids = self._cluster.change(
            lambda t: uploads.allocate(t, call.upload, call.count), request_id
        )
        return wire.Allocation(block_ids, nodes)

    def stage(self, call: wire.Stage, request_id: str | None = None) -> None:
        self.renew_lease(call.upload)
        self._cluster.change(lambda t: uploads.stage(t, call), request_id)

    def publish(self, call: wire.Publish, request_id: str | None = None) -> None:
        self._cluster.change(lambda t: uploads.publish_pages(t, call.last), request_id)
        self._end_lease(call.last.upload)

    def renew_lease(self, upload: str) -> None:
        with self._lock:
            self._lease_ends[upload] = self._cluster.clock.now + self._timing.lease_s

    def abort(self, upload: str) -> None:
        """The lease is left to run out, which reclaims any block that was still on its way."""
        self._cluster.change(lambda t: references.drop_upload(t, upload), frees_space=True)

    def expire_leases(self) -> None:
        with self._lock:
            now = self._cluster.clock.now
            expired = [upload for upload, end in self._lease_ends.items() if end <= now]
        for upload in expired:
            self._end_lease(upload)
            try:
                self.abort(upload)
            except DfsError:
                self.renew_lease(upload)
                raise

    def _end_lease(self, upload: str) -> None:
        with self._lock:
            self._lease_ends.pop(upload, None)
