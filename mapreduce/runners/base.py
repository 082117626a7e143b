"""What every runner offers."""

from abc import ABC, abstractmethod

from mapreduce.history import JobHistory, JobStatus
from mapreduce.protocol import JobSpec


class Runner(ABC):
    """Drives jobs and remembers them. An unknown job id raises `NotFoundError`."""

    def warm(self) -> None:  # noqa: B027
        """Begin whatever makes the next job start sooner."""

    @abstractmethod
    def url(self, path: str) -> str:
        """The URL that a user's path stands for here. A URL stands for itself."""

    @abstractmethod
    def submit(self, spec: JobSpec, bundle: bytes) -> str:
        """Start a job and return its id. Missing input and existing output are raised here."""

    @abstractmethod
    def status(self, job_id: str, wait_s: float = 0) -> JobStatus:
        """The job's status after `wait_s`, or as soon as it has ended."""

    @abstractmethod
    def cancel(self, job_id: str) -> None:
        """Ask for the job to end without output. Does nothing if it has ended."""

    @abstractmethod
    def jobs(self) -> list[JobStatus]:
        """Running and remembered jobs, newest first."""

    @abstractmethod
    def history(self, job_id: str) -> JobHistory: ...

    @abstractmethod
    def log(self, job_id: str, attempt_id: str) -> str:
        """What an attempt printed."""

    @abstractmethod
    def submission(self, job_id: str) -> tuple[JobSpec, bytes]:
        """The spec and bundle that the job was submitted with."""
