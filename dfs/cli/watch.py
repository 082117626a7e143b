"""`dfs cluster status --watch`: the dashboard's Cluster page, in a terminal."""

import time
from collections.abc import Iterator
from datetime import datetime

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from dfs.client import Client
from dfs.errors import UnavailableError
from dfs.overview import SIGNS, GetOverview, Overview, Tone, judge
from dfs.terminal import escape, human_size, plural
from dfs.wire import NodeState

REFRESH_S = 0.5
STORIES_SHOWN = 8
STYLES: dict[Tone, str] = {"good": "green", "busy": "cyan", "warn": "yellow", "bad": "red"}
TONES: dict[NodeState, Tone] = {"live": "good", "suspect": "warn", "dead": "bad"}


def watch(client: Client) -> None:
    """Redraw until interrupted. A pipe gets the view again whenever it changes."""
    console, views = Console(), _views(client)
    if console.is_terminal:
        with Live(next(views), console=console, auto_refresh=False) as live:
            for view in views:
                live.update(view, refresh=True)
    shown = None
    for view in views:
        with console.capture() as capture:
            console.print(view)
        if capture.get() != shown:
            shown = capture.get()
            print(shown, flush=True)


def _views(client: Client) -> Iterator[Group]:
    yield _draw(client.namenode.call(GetOverview()))
    while True:
        time.sleep(REFRESH_S)
        try:
            yield _draw(client.namenode.call_once(GetOverview()))
        except UnavailableError as error:
            yield Group(_signed("bad", f"Waiting for the NameNode: {error}."))


def _draw(overview: Overview) -> Group:
    status, verdict = overview.status, judge(overview.status)
    figures = (Column(name, justify="right") for name in ("REPLICAS", "USED", "FREE", "TASKS"))
    nodes = Table("RACK", "DATANODE", "STATE", *figures, box=None, pad_edge=False)
    for node in sorted(status.datanodes, key=lambda node: node.rack):
        row = [
            f"{node.replicas:,}",
            human_size(node.used_bytes),
            human_size(node.free_bytes),
            str(len(overview.running[node.id])),
        ]
        state = _signed(TONES.get(node.state, "off"), node.state)
        nodes.add_row(
            Text(escape(node.rack)), node.id, state, *(row if node.state != "dead" else [])
        )
    feed = [
        Text(f"{datetime.fromtimestamp(story.time_ms / 1000):%H:%M:%S}  ")
        + _signed(story.tone, story.text)
        for story in overview.feed[:STORIES_SHOWN]
    ]
    blocks = (
        f"{plural(status.blocks, 'block')}, {status.under_replicated_blocks:,} short of replicas, "
        f"{status.missing_blocks:,} missing, {plural(status.corrupt_replicas, 'corrupt replica')}"
    )
    headline = _signed(verdict.tone, f"{verdict.headline}. {verdict.detail}")
    return Group(headline, Text(blocks), "", nodes, "", *feed)


def _signed(tone: Tone, text: str) -> Text:
    return Text(f"{SIGNS[tone]} {escape(text)}", STYLES.get(tone, ""))
