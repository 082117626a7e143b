"""What a job does to the namespace: it lists and pins its input, and publishes its output."""

import sqlite3
from collections.abc import Iterable, Set
from typing import TYPE_CHECKING

import msgspec

from dfs import paths, wire
from dfs.errors import InvalidError, NotDirectoryError, StorageError, UnavailableError
from dfs.settings import Settings
from mapreduce.protocol import InputFile, JobSpec, OutputFile
from mapreduce.scheduler.inputs import (
    SUCCESS_MARKER,
    Entry,
    Tree,
    check_output_spares_inputs,
    list_inputs,
    output_exists,
    output_is_file,
)
from mapreduce.wire import dfs_path
from namenode.metadata import edits, references, trash, tree, uploads
from namenode.metadata.transaction import Transaction

if TYPE_CHECKING:
    from mapreduce.worker.staging import Staging


class _Storage:
    """A `Tree` over one snapshot of the namespace, and over outside storage for other URLs."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._seen: dict[str, wire.FileStatus] = {}

    def stat(self, url: str) -> Entry | None:
        if (path := dfs_path(url)) is None:
            return _outside().stat(url)
        found = tree.find(self._db, path)
        return self._entry(found) if found else None

    def children(self, url: str) -> Iterable[Entry]:
        if (path := dfs_path(url)) is None:
            return _outside().children(url)
        return map(self._entry, tree.children(self._db, tree.get(self._db, path)))

    def with_blocks(self, file: InputFile) -> InputFile:
        if (path := dfs_path(file.url)) is None:
            return file
        status = self._seen.get(path) or tree.get(self._db, path)
        return msgspec.structs.replace(file, blocks=tree.blocks_of(self._db, status))

    def _entry(self, status: wire.FileStatus) -> Entry:
        self._seen[status.path] = status
        return Entry(status.path.rpartition("/")[2], status.is_directory, status.size_bytes)


def _outside() -> Tree:
    from mapreduce.runners.storage import FsspecTree  # fsspec is slow to import, and seldom needed

    return FsspecTree()


def staging_of(spec: JobSpec, job_id: str) -> "Staging | None":
    """Where the output is gathered, if it lies outside the namespace."""
    if dfs_path(spec.output) is not None:
        return None
    from mapreduce.worker.staging import Staging

    return Staging(spec.output, job_id)


def survey(db: sqlite3.Connection, job_id: str, spec: JobSpec) -> list[InputFile]:
    """List the job's input, and refuse now an output that could not be published later."""
    try:
        return _survey(db, job_id, spec)
    except UnavailableError as error:  # outside storage: the client must not wait for the NameNode
        raise StorageError(str(error)) from None


def _survey(db: sqlite3.Connection, job_id: str, spec: JobSpec) -> list[InputFile]:
    storage = _Storage(db)
    files = [storage.with_blocks(file) for file in list_inputs(spec.inputs, storage)]
    named = [InputFile(url, 0, 0) for source in spec.inputs for url in source.urls]
    check_output_spares_inputs(spec.output, files + named)
    staging = staging_of(spec, job_id)
    if staging:
        staging.check_output(spec.overwrite)
    else:
        _check_output(db, spec)
    return files


def pin_input(transaction: Transaction, job_id: str, files: list[InputFile]) -> None:
    references.pin(transaction, job_id, (block for file in files for block in file.blocks))
    query = "SELECT 1 FROM pins WHERE holder = ? AND block NOT IN (SELECT id FROM blocks)"
    if transaction.db.execute(query, [job_id]).fetchone():
        raise UnavailableError("an input was deleted while it was being listed")


def stranded_outputs(spec: JobSpec, outputs: list[OutputFile], nodes: Set[str]) -> list[str]:
    """The files that have a block on none of `nodes`. Nothing repairs an unpublished block."""
    if dfs_path(spec.output) is None:
        return []
    return [
        output.name
        for output in outputs
        for stored in _new_file(output).blocks
        if nodes.isdisjoint(receipt.node for receipt in stored.receipts)
    ]


def _new_file(output: OutputFile) -> wire.NewFile:
    return msgspec.msgpack.decode(output.location, type=wire.NewFile)


def publish_output(
    transaction: Transaction,
    spec: JobSpec,
    upload: str,
    outputs: list[OutputFile],
    settings: Settings,
) -> None:
    """What `overwrite` replaces goes to the trash."""
    folder = _check_output(transaction.db, spec)
    old = wire.Delete([folder], recursive=True, missing_ok=True)
    trash.delete(transaction, old, settings.timing.trash_s)
    edits.make_directories(transaction, wire.MakeDirectories([folder]))
    files = list(map(_new_file, outputs))
    if spec.success_marker:
        marker = paths.child(folder, SUCCESS_MARKER)
        files.append(
            wire.NewFile(marker, [], settings.default_replication, settings.block_size_bytes)
        )
    uploads.publish(transaction, upload, files)


def _check_output(db: sqlite3.Connection, spec: JobSpec) -> str:
    """The output's path, if a folder can be put there."""
    names = paths.split(dfs_path(spec.output) or "")
    if not names:
        raise InvalidError(
            f"{spec.output}: the root cannot be a job's output. Name a folder in it."
        )
    found = tree.root(db)
    for name in names:
        if not found.is_directory:
            raise NotDirectoryError(f"{spec.output}: {found.path} is a file, not a folder.")
        if not (child := tree.child(db, found, name)):
            return paths.join(names)
        found = child
    if not found.is_directory:
        raise output_is_file(spec.output)
    if not spec.overwrite:
        raise output_exists(spec.output)
    return found.path
