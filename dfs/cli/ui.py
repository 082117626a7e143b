"""`dfs cluster ui`: open the dashboard."""

import os
import sys
import webbrowser

import click

from dfs import terminal
from dfs.net.namenode import NameNodeLink
from dfs.overview import LINK_LIFE_S, CreateLink


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def ui(no_browser: bool) -> None:
    """Open the dashboard, by a link that works once."""
    namenode = NameNodeLink.find()
    path = namenode.call(CreateLink())
    link = namenode.url + path
    terminal.say(link)
    if no_browser or not (_has_screen() and webbrowser.open(link)):
        terminal.warn(
            f"Open this link in a browser within {LINK_LIFE_S // 60} minutes. It works once."
        )


def _has_screen() -> bool:
    """Without one, a text browser would take the terminal over."""
    return sys.platform == "darwin" or any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )
