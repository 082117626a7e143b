"""`mapreduce report`: a job's page as one HTML file."""

from pathlib import Path

import click

from dfs import terminal
from mapreduce.report.saved import render_report
from mapreduce.runners import runner_of


@click.command(short_help="Save a job's page as one HTML file.")
@click.argument("job_id", metavar="ID")
@click.option("-o", "--output", metavar="FILE", help="Where to write, or -.  [default: ID.html]")
def report(job_id: str, output: str | None) -> None:
    """Save a job's timeline, data flow, counters and logs as one HTML file."""
    runner = runner_of(job_id)
    html = render_report(runner.history(job_id), lambda attempt: runner.log(job_id, attempt))
    if output == "-":
        click.echo(html.encode())
    else:
        path = Path(output or f"{job_id}.html")
        path.write_text(html, "utf-8")
        terminal.say(str(path))
