"""`mapreduce drill`."""

import os
import random
import tempfile
from pathlib import Path

import click

from dfs import terminal
from mapreduce.cli import options
from mapreduce.cli.views import show_traceback


@click.command(short_help="Check that a job's output survives faults.")
@click.argument("job_name", metavar="[JOB INPUT]", required=False)
@click.argument("source", metavar="", required=False)
@click.option("--seed", type=int, help="Picks the order of the faults.  [default: a new one]")
@click.option("--rounds", type=click.IntRange(min=1), default=1, help="Each has every fault once.")
@options.params
def drill(
    job_name: str | None, source: str | None, seed: int | None, rounds: int, params: dict[str, str]
) -> int:
    """Run a job on a throwaway cluster under faults, and compare its output with a calm run's.

    Daemons are killed, frozen and slowed, a task is killed, and bytes are flipped on disk. INPUT
    is a file, a folder or a glob on this machine. Without JOB, it counts the words of a sample.
    """
    from mapreduce.api import JobFileError, load_job
    from mapreduce.drill import run_drill
    from mapreduce.examples import samples

    if job_name and not source:
        raise click.UsageError("Give JOB its INPUT, or give neither.")
    seed = random.randrange(100_000) if seed is None else seed
    try:
        job = load_job(job_name or "wordcount", params)
    except JobFileError as error:
        show_traceback(str(error))
        return 1
    with tempfile.TemporaryDirectory() as sample:
        if not source:
            samples.save(samples.books(random.Random(0)), Path(sample))
        files = _list_files(source or sample)
        terminal.say(f"A drill of {job.options.name}, with seed {seed}.")
        run_drill(job, files, seed, rounds, terminal.say)
    return 0


def _list_files(source: str) -> dict[str, Path]:
    """The files that a job would read, by their names below the folder that they share."""
    from mapreduce.protocol import Input
    from mapreduce.runners.storage import FsspecTree, local_url
    from mapreduce.scheduler.inputs import list_inputs

    url = local_url(source)
    if not url.startswith("file://"):
        raise click.UsageError("INPUT must be on this machine. Copy it here with `dfs get`.")
    listed = list_inputs([Input([url], recursive=True)], FsspecTree())
    paths = [Path(file.url.removeprefix("file://")) for file in listed]
    root = os.path.commonpath([path.parent for path in paths] or [Path("/")])
    return {path.relative_to(root).as_posix(): path for path in paths}
