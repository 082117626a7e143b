"""MapReduce jobs, run locally or where a cluster keeps their input."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mapreduce.api import Input, Job, Loop, Step, Top, context, load_job
    from mapreduce.runners.handle import JobError, JobHandle

__all__ = ["Input", "Job", "JobError", "JobHandle", "Loop", "Step", "Top", "context", "load_job"]


def __getattr__(name: str) -> object:
    # Daemons and commands import this package too, and should not pay for the Job API.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "runners.handle" if name in ("JobError", "JobHandle") else "api"
    return getattr(import_module(f"{__name__}.{home}"), name)
