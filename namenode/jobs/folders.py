"""What is kept of a job outside the database and the namespace: code, history and logs."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from dfs.disk import Disk
from dfs.errors import StorageError
from mapreduce.history import JobHistory, JobStatus
from mapreduce.wire import LogPiece
from mapreduce.worker import AttemptFiles


@dataclass(frozen=True)
class JobFolder:
    path: Path

    def save_bundle(self, bundle: bytes) -> None:
        disk = Disk()
        try:
            disk.make_folder(self.path)
            disk.write(self.path / "bundle", [bundle])
            disk.sync(self.path / "bundle")
            disk.sync(self.path)
        except OSError as error:
            raise StorageError(f"The NameNode cannot store the job: {error}.") from None

    def bundle(self) -> bytes:
        return (self.path / "bundle").read_bytes()

    def save_history(self, history: JobHistory) -> None:
        """Not synced: a power cut may cost the list of attempts, but never the job's outcome."""
        (self.path / "history").write_bytes(msgspec.msgpack.encode(history))

    def history(self, status: JobStatus) -> JobHistory:
        try:
            saved = msgspec.msgpack.decode((self.path / "history").read_bytes(), type=JobHistory)
        except (FileNotFoundError, msgspec.DecodeError):
            return JobHistory(status)
        return msgspec.structs.replace(saved, status=status)

    def write_log(self, piece: LogPiece) -> None:
        path = AttemptFiles(self.path, piece.attempt_id).log
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.pwrite(descriptor, piece.data, piece.offset)
        finally:
            os.close(descriptor)

    def log(self, attempt_id: str) -> str:
        return AttemptFiles(self.path, attempt_id).read_log()

    def size_bytes(self) -> int:
        return sum(entry.stat().st_size for entry in os.scandir(self.path))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
