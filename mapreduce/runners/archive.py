"""Local and Spark jobs get a folder each, through which other processes see and cancel them."""

import fcntl
import os
import re
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
from msgspec.structs import replace

from dfs.errors import NotFoundError, StorageError
from mapreduce.history import JobFailure, JobHistory, JobStatus
from mapreduce.scheduler.events import Submit

MAX_JOBS = 100
MAX_BYTES = 256 << 20
ABANDONED = "The process that ran it exited before the job ended. Run the job again."

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class JobFolder:
    """The process that runs the job holds `lock`, and removes it once it has tidied up."""

    path: Path

    @property
    def bundle(self) -> Path:
        return self.path / "bundle"

    @property
    def cancel_request(self) -> Path:
        return self.path / "cancel"

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    def submission(self) -> Submit:
        return self._read("submission", Submit)

    def save(self, history: JobHistory) -> None:
        self.write("attempts", history)
        self.write("status", history.status)

    def status(self) -> JobStatus:
        # Asked first, because the owner saves and only then lets go.
        ownerless = self.is_abandoned() or not self.lock.exists()
        status = self._read("status", JobStatus)
        if status.state == "running" and ownerless:
            return replace(status, state="failed", failure=JobFailure(ABANDONED))
        return status

    def history(self) -> JobHistory:
        status = self.status()
        return replace(self._read("attempts", JobHistory), status=status)

    def is_abandoned(self) -> bool:
        try:
            with open(self.lock, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError):
            return False
        return True

    def remove_work_files(self) -> None:
        """Logs stay."""
        for path in self.path.iterdir():
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif path.suffix == ".partitions" or (
                path.suffix == ".log" and not path.stat().st_size
            ):
                path.unlink(missing_ok=True)

    def write(self, name: str, value: object) -> None:
        # Not synced: a record lost in a power cut costs less than a sync in every short job.
        draft = self.path / f"{name}.new"
        draft.write_bytes(msgspec.json.encode(value))
        draft.replace(self.path / f"{name}.json")

    def _read(self, name: str, type: type[Stored]) -> Stored:
        try:
            return msgspec.json.decode((self.path / f"{name}.json").read_bytes(), type=type)
        except (FileNotFoundError, msgspec.DecodeError):
            raise _unknown(self.path.name) from None


class Archive:
    """The jobs of one runner, whose name begins their ids."""

    def __init__(self, runner: str) -> None:
        self._runner = runner
        home = os.environ.get("MAPREDUCE_HOME") or platformdirs.user_state_path("minidoop") / "jobs"
        self.path = Path(home).expanduser().absolute()

    def new_id(self) -> str:
        return f"{self._runner}-{secrets.token_hex(4)}"

    def folder(self, job_id: str) -> JobFolder:
        if not self._is_id(job_id) or not (self.path / job_id).is_dir():
            raise _unknown(job_id)
        return JobFolder(self.path / job_id)

    def create(self, submit: Submit, bundle: bytes) -> tuple[JobFolder, int]:
        """The job's folder, and the descriptor that holds its lock."""
        spec = submit.spec
        status = JobStatus(submit.job_id, spec.name, "running", spec.output, submit.submitted_ms, 0)
        draft = JobFolder(self.path / f".{submit.job_id}")  # unseen until it is whole and locked
        try:
            draft.path.mkdir(0o700, parents=True)
            draft.bundle.write_bytes(bundle)
            draft.write("submission", submit)
            draft.save(JobHistory(status))
            descriptor = os.open(draft.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            shutil.rmtree(draft.path, ignore_errors=True)
            raise StorageError(
                f"{self.path}: cannot keep a job's files here ({error.strerror}). "
                "Set MAPREDUCE_HOME to another folder."
            ) from None
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return JobFolder(draft.path.rename(self.path / submit.job_id)), descriptor

    def folders(self) -> list[JobFolder]:
        return [JobFolder(path) for path in self.path.glob("*") if self._is_id(path.name)]

    def statuses(self) -> list[JobStatus]:
        found = []
        for folder in self.folders():
            with suppress(NotFoundError):
                found.append(folder.status())
        return sorted(found, key=lambda status: -status.submitted_ms)

    def prune(self) -> None:
        """Remove the oldest ended jobs beyond the limits. The newest always stays."""
        ended = []
        for folder in self.folders():
            with suppress(FileNotFoundError):  # another process is pruning too
                sizes = {entry.name: entry.stat().st_size for entry in os.scandir(folder.path)}
                if folder.lock.name not in sizes:
                    ended.append((folder.path.stat().st_mtime_ns, folder.path, sum(sizes.values())))
        total_bytes = 0
        for newer, (_, path, size_bytes) in enumerate(sorted(ended, reverse=True)):
            total_bytes += size_bytes
            if newer >= MAX_JOBS or (newer and total_bytes > MAX_BYTES):
                shutil.rmtree(path, ignore_errors=True)

    def _is_id(self, name: str) -> bool:
        return bool(re.fullmatch(f"{self._runner}-[0-9a-f]{{8}}", name))


def _unknown(job_id: str) -> NotFoundError:
    return NotFoundError(f"There is no job {job_id}. `mapreduce jobs` lists those that are kept.")
