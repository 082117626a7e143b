"""A submitted job, which is also its result once it has ended."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from dfs.errors import DfsError, InvalidError
from mapreduce.history import JobHistory, JobState, JobStatus
from mapreduce.protocol import Counters, Fault
from mapreduce.runners.base import Runner

POLL_S = 5.0
WATCH_S = 0.1

ReadOutput = Callable[[str], Iterator[tuple[Any, Any]]]


class JobError(DfsError):
    """A job failed or was cancelled. The message ends with the user's traceback, if any."""

    def __init__(self, status: JobStatus) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        failure = self.status.failure
        if failure is None:
            return f"Job {self.status.id} was cancelled, and wrote no output."
        traceback = failure.fault.traceback if failure.fault else ""
        return f"Job {self.status.id} failed: {failure.message}\n{traceback}".rstrip()


class JobHandle:
    """`read_output` turns the output's URL into its records."""

    def __init__(self, runner: Runner, job_id: str, read_output: ReadOutput | None = None) -> None:
        self.runner = runner
        self.id = job_id
        self._read_output = read_output
        self._final: JobStatus | None = None

    def __repr__(self) -> str:
        status = self.status()
        return f"<job {self.id} {status.name!r}: {status.state}, output {status.output}>"

    def status(self, wait_s: float = 0) -> JobStatus:
        status = self._final or self.runner.status(self.id, wait_s)
        if status.state != "running":
            self._final = status
        return status

    def wait(
        self,
        timeout_s: float | None = None,
        *,
        watch: Callable[[JobStatus], None] | None = None,
        cancel_on_interrupt: bool = True,
    ) -> "JobHandle":
        """Return once the job has succeeded, or raise `JobError`. Ctrl-C cancels the job.

        A `TimeoutError` leaves it running. `watch` is given its status several times a second.
        """
        deadline = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        try:
            while True:
                left_s = max(0.0, deadline - time.monotonic())
                status = self.status(min(left_s, WATCH_S if watch else POLL_S))
                if watch:
                    watch(status)
                if status.state == "succeeded":
                    return self
                if status.state != "running":
                    raise JobError(status)
                if left_s == 0:
                    raise TimeoutError(f"Job {self.id} is still running after {timeout_s} s.")
        except (KeyboardInterrupt, SystemExit):
            if cancel_on_interrupt:
                self.cancel()
            raise

    def cancel(self) -> JobState:
        """Stop the job, and return how it ended: it may have finished first."""
        self.runner.cancel(self.id)
        while (state := self.status(POLL_S).state) == "running":
            pass
        return state

    @property
    def state(self) -> JobState:
        return self.status().state

    @property
    def output(self) -> str:
        return self.status().output

    @property
    def counters(self) -> Counters:
        return self.status().counters

    @property
    def timings(self) -> dict[str, float]:
        """Seconds in each finished stage, summed over the rounds of a loop, and in `total`."""
        status = self.status()
        timings: dict[str, float] = {}
        for stage in status.stages:
            if stage.started_s is not None and stage.ended_s is not None:
                timings[stage.name] = timings.get(stage.name, 0) + stage.ended_s - stage.started_s
        return timings | {"total": status.elapsed_s}

    @property
    def skipped(self) -> list[Fault]:
        return self.history().skipped

    def history(self) -> JobHistory:
        return self.runner.history(self.id)

    def logs(self) -> dict[str, str]:
        """What each attempt printed, by its id. Silent attempts are left out."""
        ids = [attempt.id for attempt in self.history().attempts]
        return {id: text for id in ids if (text := self.runner.log(self.id, id))}

    def records(self) -> Iterator[tuple[Any, Any]]:
        """Wait for the job, then read the pairs of its output, part by part."""
        if self._read_output is None:
            raise InvalidError(f"Job {self.id} was not submitted here. Read {self.output} instead.")
        return self._read_output(self.wait().output)
