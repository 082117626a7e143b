"""The `mapreduce` command. A command's module is imported only when it runs."""

from importlib.util import find_spec

import click

from dfs import terminal

COMMANDS = {
    "cancel": "mapreduce.cli.manage:cancel",
    "examples": "mapreduce.cli.examples:examples",
    "jobs": "mapreduce.cli.manage:jobs",
    "logs": "mapreduce.cli.manage:logs",
    "run": "mapreduce.cli.run:run",
    "status": "mapreduce.cli.manage:status",
} | {
    name: f"mapreduce.cli.{name}:{name}"
    for name in ("check", "debug", "demo", "drill", "report", "streaming", "trace")
    if find_spec(f"mapreduce.cli.{name}")
}


@click.group(
    cls=terminal.LazyGroup, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="minidoop")
def cli() -> None:
    """Run MapReduce jobs on a minidoop cluster, or on this machine without one."""


def main() -> None:
    terminal.run(cli, "mapreduce")
