"""Looking after replicas and metadata: `decommission`, `balance`, `backup`, `restore`, `accept`."""

import time
from collections.abc import Callable
from pathlib import Path

import click

from dfs import terminal, wire
from dfs.cli.cluster.running import own_launcher
from dfs.client import Client
from dfs.cluster import processes
from dfs.errors import UnavailableError
from dfs.net.site import host_site

POLL_S = 0.1
STALL_S = 120

no_wait_option = click.option("--no-wait", is_flag=True, help="Return while the copying goes on.")
file_argument = click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
namenode_option = click.option(
    "--namenode",
    "host_file",
    metavar="YAML",
    type=click.Path(exists=True, path_type=Path, dir_okay=False),
    help="The file that `dfs namenode` runs from, for a cluster across hosts.",
)


@click.command()
@click.option("--cancel", is_flag=True, help="Put it back in service.")
@no_wait_option
@click.argument("name")
def decommission(name: str, cancel: bool, no_wait: bool) -> None:
    """Copy a DataNode's replicas elsewhere, so that it can leave without loss.

    This also waits for the uploads and jobs that are already writing.
    """
    client = Client()
    client.namenode.call(wire.Decommission(name, cancel))
    if cancel or no_wait:
        terminal.say(f"{name} is back in service." if cancel else f"Decommissioning {name}.")
        return

    def is_done(status: wire.ClusterStatus) -> bool:
        state = next(node.state for node in status.datanodes if node.id == name)
        if state in ("live", "dead"):
            raise UnavailableError(f"{name} is {state} now. See `dfs cluster status`.")
        return state == "decommissioned"

    _wait(client, is_done)
    terminal.say(f"Decommissioned {name}. Nothing depends on it now.")


@click.command()
@click.option(
    "--threshold",
    type=click.FloatRange(0, 100, min_open=True),
    default=10,
    show_default=True,
    help="How many percent a DataNode may be from the mean.",
)
@no_wait_option
def balance(threshold: float, no_wait: bool) -> None:
    """Move replicas from fuller DataNodes to emptier ones."""
    client = Client()
    moves = client.namenode.call(wire.Balance(threshold / 100))
    if not no_wait:
        _wait(client, lambda status: not status.pending_moves)
    done = f"{'Moving' if no_wait else 'Moved'} {terminal.plural(moves, 'replica')}."
    terminal.say(done if moves else "The cluster is balanced.")


@click.command()
@namenode_option
@file_argument
def backup(file: Path, host_file: Path | None) -> None:
    """Save the metadata to a new file, while the cluster runs. Blocks are not included."""
    if host_file:
        processes.copy_metadata(host_site(host_file, "namenode").folder, "save", file)
    else:
        own_launcher().back_up(file)
    terminal.say(f"Saved the metadata to {file}.")


@click.command()
@namenode_option
@file_argument
def restore(file: Path, host_file: Path | None) -> None:
    """Put back the metadata of a backup. The cluster must be stopped."""
    if host_file:
        processes.copy_metadata(host_site(host_file, "namenode").folder, "load", file)
    else:
        own_launcher().restore(file)
    terminal.say(
        "Restored the metadata. Start the cluster and check your files: it is "
        "read-only until `dfs cluster accept`."
    )


@click.command()
def accept() -> None:
    """Carry on from restored metadata, and make the cluster writable again."""
    Client().namenode.call(wire.AcceptMetadata())
    terminal.say("The cluster is writable.")


def _wait(client: Client, is_done: Callable[[wire.ClusterStatus], bool]) -> None:
    """Wait for as long as replicas keep moving."""
    before, idle_s = None, 0.0
    while not is_done(status := client.status()):
        counts = [node.replicas for node in status.datanodes]
        before, idle_s = counts, (idle_s + POLL_S if counts == before else 0)
        if idle_s > STALL_S:
            raise UnavailableError(
                f"No replica has moved for {STALL_S} s. The NameNode keeps trying: let "
                "uploads and jobs finish, or make room with `dfs cluster add`."
            )
        time.sleep(POLL_S)
