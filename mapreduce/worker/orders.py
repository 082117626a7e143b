"""What an attempt is told, and the files through which it answers."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from mapreduce.protocol import Assignment, JobSpec


class Order(Struct, frozen=True):
    spec: JobSpec
    bundle: str  # the path of a file
    assignment: Assignment
    folder: str  # the job's own, on this node: it collects partitions and logs
    environment: dict[str, str] | None = None  # None keeps the one that the helper started with
    access: bytes = b""  # whatever else the worker's kind of host needs


@dataclass(frozen=True)
class AttemptFiles:
    job_folder: Path
    attempt_id: str

    @property
    def log(self) -> Path:
        return self.job_folder / f"{self.attempt_id}.log"

    @property
    def partitions(self) -> Path:
        return self.job_folder / f"{self.attempt_id}.partitions"

    @property
    def private(self) -> Path:
        """Holds all that follows, and is removed when the attempt ends."""
        return self.job_folder / self.attempt_id

    @property
    def order(self) -> Path:
        return self.private / "order"

    @property
    def gauge(self) -> Path:
        return self.private / "gauge"

    @property
    def outcome(self) -> Path:
        return self.private / "outcome"

    @property
    def scratch(self) -> Path:
        return self.private / "scratch"

    def read_log(self) -> str:
        try:
            return self.log.read_bytes().decode(errors="replace")
        except FileNotFoundError:
            return ""
