"""What the commands `trace`, `check` and `debug` share."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

import click

from dfs import terminal
from mapreduce.cli import options
from mapreduce.cli.views import show_traceback
from mapreduce.history import describe_position
from mapreduce.protocol import Fault
from mapreduce.runners import get_runner

if TYPE_CHECKING:
    from mapreduce.tools.rehearsal import Rehearsal

WORKER_HASH_SEED = "0"

_PARAMETERS = (
    click.argument("job_name", metavar="JOB"),
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True),
    click.option(
        "-r",
        "--runner",
        type=click.Choice(["local", "cluster"]),
        default="local",
        show_default=True,
        help="Where paths without a scheme are. The job runs here either way.",
    ),
    click.option("--reducers", type=click.IntRange(min=0), help="Default: the job's own count."),
    options.params,
    options.encoding,
    options.errors,
    click.option("--input-format", metavar="NAME", help="Such as lines, csv, jsonl or parquet."),
    click.option("--file", "files", metavar="PATH", multiple=True, help="A local side file."),
    click.option("--max-skipped-records", type=click.IntRange(min=0), help="Bad records to skip."),
)


def job_and_input(command: Callable[..., int]) -> Callable[..., int]:
    """The command's parameters, which `rehearsal_of` takes."""
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


def hash_as_workers_do() -> None:
    """Start this command again if need be, or sets and `hash()` would differ from a real run."""
    if os.environ.get("PYTHONHASHSEED") != WORKER_HASH_SEED:
        arguments = [sys.executable, "-P", "-m", "mapreduce.cli", *sys.argv[1:]]
        os.execve(sys.executable, arguments, {**os.environ, "PYTHONHASHSEED": WORKER_HASH_SEED})


def rehearsal_of(
    job_name: str, inputs: tuple[str, ...], runner: str, files: tuple[str, ...], **settings: Any
) -> "Rehearsal":
    from mapreduce.api import JobFileError, load_job
    from mapreduce.tools.rehearsal import Rehearsal

    url = get_runner(runner).url
    try:
        with open(os.devnull, "w") as nowhere, printing_to(nowhere):  # each task loads it again
            job = load_job(job_name, settings["params"])
            compiled = job.compile(list(inputs), "unused", url, files=list(files), **settings)
    except JobFileError as error:
        show_traceback(str(error))
        raise click.exceptions.Exit(1) from None
    return Rehearsal(*compiled)


@contextmanager
def printing_to(file: TextIO) -> Iterator[None]:
    file.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
    with redirect_stdout(file), redirect_stderr(file):
        yield


def show_fault(fault: Fault) -> None:
    sys.stdout.flush()
    if fault.traceback:
        show_traceback(fault.traceback)
    where = describe_position(fault.position)
    terminal.warn(f"The job failed in its {fault.phase} phase{where}: {fault.message}")
