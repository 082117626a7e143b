"""Commands for a cluster that spans hosts."""

import os
import sys
from pathlib import Path

import click

from dfs.net.credentials import Credentials
from dfs.terminal import say

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=FILE)
def namenode(file: Path) -> None:
    """Run a NameNode in the foreground, from a YAML file."""
    _become("namenode", file)


@click.command()
@click.argument("file", type=FILE)
def datanode(file: Path) -> None:
    """Run a DataNode in the foreground, from a YAML file."""
    _become("datanode", file)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("hosts", metavar="HOST...", nargs=-1, required=True)
def credentials(folder: Path, hosts: tuple[str, ...]) -> None:
    """Make the token and certificates for a cluster across hosts.

    Each HOST is a name or an address, or several joined by commas. It gets a subfolder of FOLDER,
    which you copy to that host. Run the command again on the same FOLDER to add hosts.
    """
    for path in Credentials(folder).issue([host.lower().split(",") for host in hosts]):
        say(str(path))


def _become(module: str, file: Path) -> None:
    """Keep the pid, so that a service manager's signals reach the daemon itself."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, "--file", str(file.absolute())])
