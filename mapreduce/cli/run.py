"""`mapreduce run`."""

from typing import Any

import click

from mapreduce.cli import options
from mapreduce.cli.follow import follow, leave
from mapreduce.cli.views import show_traceback
from mapreduce.runners import get_runner
from mapreduce.runners.base import Runner


@click.command()
@click.argument("job_name", metavar="JOB")
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@click.argument("output")
@options.runner
@options.master
@click.option("--reducers", type=click.IntRange(min=0), help="Default: from the input's size.")
@options.params
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT once the job has succeeded.")
@options.encoding
@options.errors
@click.option("--input-format", metavar="NAME", help="Such as lines, csv, jsonl or parquet.")
@click.option("--output-format", metavar="NAME", help="Such as text, csv, jsonl or parquet.")
@click.option("--compression", metavar="NAME", help="Of the output: gzip, bzip2, xz or zstd.")
@click.option("--file", "files", metavar="PATH", multiple=True, help="Ship a local side file.")
@click.option(
    "--split-size", "split_bytes", metavar="SIZE", callback=options.size, help="Input per map task."
)
@click.option(
    "--memory", "memory_bytes", metavar="SIZE", callback=options.size, help="Budget per task."
)
@click.option(
    "--task-timeout",
    "task_timeout_s",
    metavar="SECONDS",
    type=float,
    help="Kill an attempt that makes no progress for this long.",
)
@click.option("--max-attempts", type=click.IntRange(min=1), help="Tries per task.")
@click.option(
    "--max-skipped-records", type=click.IntRange(min=0), help="Bad records to skip and list."
)
@click.option("--no-wait", is_flag=True, help="Print the job's id and return at once.")
@options.as_json
def run(
    job_name: str,
    inputs: tuple[str, ...],
    output: str,
    runner: str,
    master: str | None,
    params: dict[str, str],
    files: tuple[str, ...],
    no_wait: bool,
    as_json: bool,
    **settings: Any,
) -> int:
    """Run JOB, a Python file or the name of an example.

    An INPUT is a file, a folder or a glob. OUTPUT is a new folder, which appears only when it is
    complete. Ctrl-C cancels the job.
    """
    if not inputs:
        raise click.UsageError("Give both an INPUT and an OUTPUT.")
    place = choose_runner(runner, no_wait, master)
    place.warm()
    # Imported here, so that a local worker starts meanwhile.
    from mapreduce.api import JobFileError, load_job

    try:
        job = load_job(job_name, params)
    except JobFileError as error:
        show_traceback(str(error))
        return 1
    with options.explaining_paths(runner, inputs):
        handle = job.submit(
            list(inputs), output, runner=place, params=params, files=list(files) or None, **settings
        )
    return leave(handle, as_json) if no_wait else follow(handle, as_json)


def choose_runner(name: str, no_wait: bool = False, master: str | None = None) -> Runner:
    if name == "spark":
        from mapreduce.runners.spark import SparkRunner

        return SparkRunner(master, detach=no_wait)
    if master is not None:
        raise click.UsageError("--master is for -r spark.")
    if name == "local" and no_wait:
        from mapreduce.runners.local import LocalRunner

        return LocalRunner(detach=True)
    return get_runner(name)
