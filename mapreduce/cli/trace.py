"""`mapreduce trace`."""

from tempfile import TemporaryFile
from typing import Any

import click

from dfs import terminal
from mapreduce.cli import options
from mapreduce.protocol import TaskError
from mapreduce.tools import command


@click.command()
@command.job_and_input
@click.option("--key", help="Follow one key, such as tea, 7 or \"('a', 1)\", through any input.")
@click.option(
    "--split-size", "split_bytes", metavar="SIZE", callback=options.size, help="Input per map task."
)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    help="Items shown for each task.",
)
def trace(key: str | None, limit: int, **job: Any) -> int:
    """Show every phase of JOB on a small INPUT. Nothing is written.

    Unless the job or an option says otherwise, a small input gets two splits and two reducers.
    """
    command.hash_as_workers_do()
    from mapreduce.tools.page import Page
    from mapreduce.tools.trace import trace

    page, fault = Page(limit, sparse=key is not None), None
    with command.rehearsal_of(**job) as rehearsal, TemporaryFile("w+") as printed:
        try:
            with command.printing_to(printed):
                trace(rehearsal, page, key)
        except TaskError as error:
            fault = error.fault
        printed.seek(0)
        unseen = not any(page.lines())
        page.add_printed(printed)
    terminal.say_all(page.lines())
    if fault:
        command.show_fault(fault)
    elif unseen:
        terminal.warn(f"No phase of the job has the key {key!r}.")
    return 1 if fault or unseen else 0
