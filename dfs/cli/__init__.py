"""The `dfs` command. A command's module is imported only when it runs."""

from typing import Any

import click

from dfs import terminal
from dfs.cli import failures

MODULES = {
    "files.listing": ["ls", "find", "stat", "test"],
    "files.space": ["du", "df", "count"],
    "files.reading": ["cat", "text", "head", "tail", "checksum"],
    "files.copying": ["put", "get", "cp", "append", "getmerge"],
    "files.changing": ["mkdir", "mv", "touch"],
    "files.attributes": ["setrep", "chmod", "chown", "chgrp"],
    "files.deleting": ["rm", "rmdir", "trash", "restore", "expunge"],
    "files.health": ["blocks", "fsck"],
    "cluster": ["cluster"],
    "hosts": ["namenode", "datanode"],
}
COMMANDS = {name: f"dfs.cli.{module}:{name}" for module in MODULES for name in MODULES[module]}
HADOOP_NAMES = {
    "appendToFile": ["append"],
    "copyFromLocal": ["put"],
    "copyToLocal": ["get"],
    "lsr": ["ls", "-R"],
    "rmr": ["rm", "-r"],
    "touchz": ["touch", "--empty"],
}
USAGE_STATUS = 255  # as in Hadoop


class DfsGroup(terminal.LazyGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Hadoop's spellings have a dash: `-put`, `-copyFromLocal`."""
        name = args[0].removeprefix("-") if args else ""
        if name in COMMANDS or name in HADOOP_NAMES:
            args = [*HADOOP_NAMES.get(name, [name]), *args[1:]]
        elif name == "help":
            args = [*(each.removeprefix("-") for each in args[1:]), "--help"]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name)
        if not command and not ctx.resilient_parsing:
            from dfs.cli import cluster

            if cmd_name in cluster.COMMANDS:
                ctx.fail(f"No such command '{cmd_name}'. Did you mean `dfs cluster {cmd_name}`?")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with failures.reporting(ctx):
            return super().invoke(ctx)


@click.group(cls=DfsGroup, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="minidoop")
def cli() -> None:
    """Store files on a minidoop cluster. Begin with `dfs cluster start`.

    Hadoop's spellings work too, such as `dfs -copyFromLocal` and `dfs -rm -r -skipTrash`.
    """


def main() -> None:
    terminal.run(cli, "dfs", usage_status=USAGE_STATUS)
