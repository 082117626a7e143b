"""Breaking the cluster on purpose. A NAME is `namenode`, or a DataNode's id such as `dn2`."""

import click

from dfs import terminal
from dfs.cli.cluster.running import own_launcher
from dfs.cli.files.arguments import locate, path_argument
from dfs.cluster import faults
from dfs.cluster.launcher import Launcher
from dfs.home import Home


def _complete_name(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in Launcher(Home.find()).names() if name.startswith(typed)]


name_argument = click.argument("name", shell_complete=_complete_name)


@click.command()
@name_argument
def kill(name: str) -> None:
    """End a daemon without warning. NAME is `namenode`, or a DataNode such as `dn2`."""
    own_launcher().kill(name)
    terminal.say(f"Killed {name}.")


@click.command()
@name_argument
def revive(name: str) -> None:
    """Start a daemon again on its old data."""
    terminal.say(f"Revived {name}." if own_launcher().revive(name) else f"{name} is running.")


@click.command()
@name_argument
def pause(name: str) -> None:
    """Freeze a daemon. Its connections stay open and silent."""
    own_launcher().pause(name)
    terminal.say(f"Paused {name}.")


@click.command()
@name_argument
def resume(name: str) -> None:
    """Wake a daemon that was paused."""
    own_launcher().resume(name)
    terminal.say(f"Resumed {name}.")


@click.command()
@click.option(
    "--factor", type=click.FloatRange(1, 1000), default=20, show_default=True, help="1 undoes it."
)
@name_argument
def slow(name: str, factor: float) -> None:
    """Make a DataNode's tasks slower, so that they straggle."""
    faults.slow_tasks(own_launcher(), name, factor)
    speed = "at full speed" if factor == 1 else f"{factor:g} times slower"
    terminal.say(f"Tasks on {name} now run {speed}.")


@click.command()
@click.option("--block", type=click.IntRange(0), default=0, help="Which block, counted from 0.")
@click.option("--datanode", shell_complete=_complete_name, help="Whose replica.")
@path_argument("path")
def corrupt(path: str, block: int, datanode: str | None) -> None:
    """Flip a byte in one replica of a file, as a failing disk would."""
    node = faults.corrupt_replica(own_launcher().home, locate(path)[1], block, datanode)
    terminal.say(f"Corrupted block {block} of {path} on {node}. A read or `dfs fsck` will find it.")
