"""The cluster at a glance, in the words that the dashboard and `status --watch` share."""

from typing import Literal

from msgspec import Struct

from dfs.terminal import plural
from dfs.wire import Call, ClusterStatus

LINK_LIFE_S = 300

Tone = Literal["good", "busy", "warn", "bad", "off"]
SIGNS: dict[Tone, str] = {"good": "✓", "busy": "▸", "warn": "!", "bad": "✕", "off": "·"}


class Story(Struct, frozen=True):
    """An entry in the feed: one event of a node, or a run of like events of blocks."""

    number: int
    time_ms: int
    tone: Tone
    text: str


class Overview(Struct, frozen=True):
    status: ClusterStatus
    running: dict[str, list[str]]  # each node's attempts
    feed: list[Story]  # newest first


class GetOverview(Call[Overview], frozen=True):
    pass


class CreateLink(Call[str], frozen=True):
    """Replies with the path of a link that signs one browser in to the dashboard."""


class Verdict(Struct, frozen=True):
    tone: Tone
    headline: str
    detail: str


def judge(status: ClusterStatus) -> Verdict:
    """The most pressing thing to say about replication."""
    if status.read_only:
        return Verdict("bad", "Read-only", status.read_only)
    if status.safe_mode:
        return Verdict("busy", "Safe mode", "DataNodes have yet to report which blocks they hold.")
    if count := status.missing_blocks:
        detail = "No live DataNode has a good replica. `dfs fsck` names the files."
        return Verdict("bad", f"{plural(count, 'block')} missing", detail)
    if count := status.under_replicated_blocks:
        detail = "All data can be read. Copies go to any live DataNode that lacks one and has room."
        return Verdict("warn", f"{plural(count, 'block')} short of replicas", detail)
    if silent := [node.id for node in status.datanodes if node.state == "suspect"]:
        detail = "The NameNode declares a DataNode dead if it stays silent."
        return Verdict("warn", f"No heartbeat from {', '.join(silent)}", detail)
    if not any(node.state == "live" for node in status.datanodes):
        return Verdict("bad", "No live DataNode", "Nothing can be stored until one joins.")
    if count := sum(node.state == "dead" for node in status.datanodes):
        detail = f"Every block has all its replicas, despite {plural(count, 'dead DataNode')}."
        return Verdict("good", "Fully replicated", detail)
    return Verdict("good", "Healthy", "Every block has all its replicas.")
