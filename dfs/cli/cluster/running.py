"""`start`, `stop`, `destroy` and `add`."""

import os
import sys
from pathlib import Path

import click
import msgspec

from dfs import terminal
from dfs.cluster import state
from dfs.cluster.launcher import NAMENODE, Launcher
from dfs.errors import InvalidError
from dfs.home import Home
from dfs.settings import load_settings, make_settings


def own_launcher() -> Launcher:
    """Refuses to act here while every other command is aimed at a cluster elsewhere."""
    home, url = Home.find(), os.environ.get("DFS_URL", "").rstrip("/")
    if url and url.replace("//localhost:", "//127.0.0.1:") != state.last_url(home):
        raise InvalidError(
            f"DFS_URL names {url}, but this command acts only on the cluster in {home.path}. "
            "Unset DFS_URL first."
        )
    return Launcher(home)


@click.command()
@click.option("--datanodes", type=click.IntRange(1, 64), help="How many.  [default: 4]")
@click.option("--port", type=click.IntRange(0, 65535), help="0 picks a free one.  [default: 9870]")
@click.option("--config", type=click.Path(path_type=Path), help="A YAML file of settings.")
def start(config: Path | None, **options: int | None) -> None:
    """Start a cluster, and return when it can be written to.

    Its files and settings are kept from one start to the next.
    """
    launcher = own_launcher()
    home = launcher.home
    base = load_settings(config) if config else state.saved_settings(home)
    given = {name: value for name, value in options.items() if value is not None}
    settings = make_settings(msgspec.to_builtins(base) | given)
    started, count = launcher.start(settings), len(home.datanode_ids())
    if count > settings.datanodes:
        terminal.warn(f"All {count} DataNodes are kept, since they hold this cluster's data.")
    where = f"at {state.last_url(home)} with {terminal.plural(count, 'DataNode')}"
    if NAMENODE in started:
        terminal.say(f"Started a cluster {where}.")
    else:
        also = f" Started {', '.join(started)}." if started else ""
        terminal.say(f"The cluster is already running {where}.{also}")


@click.command()
def stop() -> None:
    """Stop every daemon. The files are kept."""
    terminal.say("Stopped the cluster." if own_launcher().stop() else "No cluster is running.")


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even in a terminal.")
def destroy(yes: bool) -> None:
    """Stop the cluster, and delete it with every file that it stores."""
    launcher = own_launcher()
    path = launcher.home.path
    if not yes and sys.stdin.isatty() and state.holds_cluster(launcher.home):
        click.confirm(f"Delete every file of the cluster in {path}?", abort=True, err=True)
    destroyed = launcher.destroy()
    terminal.say(f"Destroyed the cluster in {path}." if destroyed else f"No cluster is in {path}.")


@click.command()
@click.option("--rack", help="The rack that it stands in.")
def add(rack: str | None) -> None:
    """Start one more DataNode."""
    terminal.say(f"Added {own_launcher().add(rack)}.")
