"""Places where a job can run."""

from pkgutil import resolve_name

from dfs.errors import InvalidError
from mapreduce.runners.base import Runner

# Imported on first use, so that each runner pays only for its own libraries.
RUNNERS = {
    "cluster": "mapreduce.runners.cluster:ClusterRunner",
    "local": "mapreduce.runners.local:LocalRunner",
    "spark": "mapreduce.runners.spark:SparkRunner",
}


def get_runner(runner: str | Runner) -> Runner:
    """A runner by name. One that is already a `Runner` is returned as it is."""
    if isinstance(runner, Runner):
        return runner
    if runner not in RUNNERS:
        raise InvalidError(f"There is no runner {runner!r}. Choose from: {', '.join(RUNNERS)}.")
    runner_class: type[Runner] = resolve_name(RUNNERS[runner])
    return runner_class()


def runner_of(job_id: str) -> Runner:
    """The runner that knows a job. Outside the cluster, an id starts with its runner's name."""
    prefix = job_id.partition("-")[0]
    return get_runner(prefix if prefix in RUNNERS else "cluster")
