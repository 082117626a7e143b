"""The operations that change the namespace. Each is one transaction.

HDFS answers many a refusal with `{"boolean": false}` and no error, and clients rely on which.
"""

from typing import Any

from dfs import paths, wire
from dfs.errors import DfsError, ExistsError, InvalidError, NotDirectoryError, NotFoundError
from dfs.webhdfs.query import Query
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.metadata import edits, tree
from namenode.metadata.transaction import Transaction

Verdict = dict[str, bool]


class Changes:
    def __init__(self, cluster: Cluster, files: Files) -> None:
        self._cluster, self._files = cluster, files

    def make_directories(self, query: Query) -> Verdict:
        permission = query.permission(0o755)
        call = wire.MakeDirectories([query.path], owner=query.user, permission=permission)
        try:
            self._files.make_directories(call)
        except NotDirectoryError as error:
            raise ExistsError(str(error)) from None
        return {"boolean": True}

    def rename(self, query: Query) -> Verdict | None:
        if not query.text("destination").startswith("/"):
            raise query.refuse("destination", "an absolute path")
        source, target = query.path, paths.normalize(query.text("destination"))
        if options := query.text("renameoptions").upper():
            call = wire.Rename(source, target, overwrite="OVERWRITE" in options)
            self._cluster.change(lambda t: _rename_exactly(t, call))
            return None
        try:
            return {"boolean": self._cluster.change(lambda t: _move(t, source, target))}
        except (NotFoundError, NotDirectoryError, ExistsError):
            return {"boolean": False}

    def delete(self, query: Query) -> Verdict:
        """As in HDFS, this frees the space: a client that wants a trash renames instead."""
        call = wire.Delete([query.path], query.flag("recursive"), trash=False)
        if query.path == "/":
            return {"boolean": False}
        try:
            self._files.delete(call)
        except NotFoundError:
            return {"boolean": False}
        return {"boolean": True}

    def set_replication(self, query: Query) -> Verdict:
        replication = query.replication() or self._cluster.settings.default_replication
        call = wire.SetAttributes([query.path], replication=replication)
        return {"boolean": self._cluster.change(lambda t: _set_on_file(t, call))}

    def set_owner(self, query: Query) -> None:
        owner, group = query.name("owner"), query.name("group")
        if not (owner or group):
            raise InvalidError("Both owner and group are empty.")
        self._set(query, owner=owner, group=group)

    def set_permission(self, query: Query) -> None:
        self._set(query, permission=query.permission(0o755))

    def set_times(self, query: Query) -> None:
        times = (query.number(name, least=-1) for name in ("modificationtime", "accesstime"))
        modified_ms, accessed_ms = (None if time_ms == -1 else time_ms for time_ms in times)
        self._set(query, modified_ms=modified_ms, accessed_ms=accessed_ms)

    def _set(self, query: Query, **attributes: Any) -> None:
        self._files.set_attributes(wire.SetAttributes([query.path], **attributes))


def _move(transaction: Transaction, source: str, target: str) -> bool:
    """Like `mv`: a target that is a directory receives the source."""
    existing = tree.find(transaction.db, target)
    if existing and existing.is_directory:
        target = paths.child(target, source.rpartition("/")[2])
    if source == "/" or target.startswith(f"{source}/"):
        return False
    edits.rename(transaction, wire.Rename(source, target))
    return True


def _rename_exactly(transaction: Transaction, call: wire.Rename) -> None:
    """Like rename(2): a file may replace a file, and a directory an empty directory."""
    db = transaction.db
    source, existing = tree.get(db, call.source), tree.find(db, call.target)
    if call.source == call.target:
        raise ExistsError(f"{call.source}: the source and the destination are the same")
    if call.source == "/" or call.target.startswith(f"{call.source}/"):
        raise DfsError(f"{call.source}: {call.target} is a subdirectory of itself")
    if existing and existing.is_directory != source.is_directory:
        raise DfsError(f"{call.source} and {call.target} must both be files, or both directories")
    if existing and existing.is_directory and call.overwrite:
        if tree.has_children(db, existing):
            raise DfsError(f"{call.target}: Directory is not empty")
        edits.detach(transaction, existing.id, edits.DOOMED)
    edits.rename(transaction, call)


def _set_on_file(transaction: Transaction, call: wire.SetAttributes) -> bool:
    entry = tree.find(transaction.db, call.paths[0])
    if not entry or entry.is_directory:
        return False
    edits.set_attributes(transaction, call)
    return True
