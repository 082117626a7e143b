"""The `mapreduce` command. A command's module is imported only when it runs."""

import click

from dfs import terminal

COMMANDS = {
    "cancel": "mapreduce.cli.manage:cancel",
    "check": "mapreduce.cli.check:check",
    "debug": "mapreduce.cli.debug:debug",
    "demo": "mapreduce.cli.demo:demo",
    "drill": "mapreduce.cli.drill:drill",
    "examples": "mapreduce.cli.examples:examples",
    "jobs": "mapreduce.cli.manage:jobs",
    "logs": "mapreduce.cli.manage:logs",
    "report": "mapreduce.cli.report:report",
    "run": "mapreduce.cli.run:run",
    "status": "mapreduce.cli.manage:status",
    "streaming": "mapreduce.cli.streaming:streaming",
    "trace": "mapreduce.cli.trace:trace",
}


@click.group(
    cls=terminal.LazyGroup, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="minidoop")
def cli() -> None:
    """Run MapReduce jobs on a minidoop cluster, or on this machine without one."""


def main() -> None:
    terminal.run(cli, "mapreduce")
