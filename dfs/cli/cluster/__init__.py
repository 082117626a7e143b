"""`dfs cluster`: running the daemons, looking after them, and breaking them on purpose."""

import click

from dfs import terminal

MODULES = {
    "cluster.running": ["start", "stop", "destroy", "add"],
    "cluster.overview": ["status"],
    "cluster.faults": ["kill", "revive", "pause", "resume", "slow", "corrupt"],
    "cluster.upkeep": ["decommission", "balance", "backup", "restore", "accept"],
    "env": ["env"],
    "hosts": ["credentials"],
    "ui": ["ui"],
}
COMMANDS = {name: f"dfs.cli.{module}:{name}" for module in MODULES for name in MODULES[module]}


@click.group(cls=terminal.LazyGroup, lazy=COMMANDS)
def cluster() -> None:
    """Start, inspect, break and stop a cluster. Its state is kept in DFS_HOME."""
