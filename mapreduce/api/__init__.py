"""How a job is described, and compiled for a runner. Nothing here imports pyarrow or numpy."""

from mapreduce.api.job import Job
from mapreduce.api.loading import JobFileError, load_job
from mapreduce.api.options import Input
from mapreduce.api.steps import Loop, Step, Top
from mapreduce.api.task_context import context

__all__ = ["Input", "Job", "JobFileError", "Loop", "Step", "Top", "context", "load_job"]
