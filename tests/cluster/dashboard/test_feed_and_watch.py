import signal
import subprocess
import sys
from types import SimpleNamespace

from namenode.blocks.manager import Event
from namenode.dashboard.feed import MAX_STORIES, RUN_GAP_S, Feed


def event(kind, node, block_id=None):
    return Event(kind, SimpleNamespace(id=node), block_id)


def test_repairs_are_one_story_until_a_pause_or_a_death():
    now = 0
    feed = Feed(lambda: now)
    feed.hear(event("dead", "dn2"))
    for number in range(5000):
        feed.hear(event("repaired", ["dn10", "dn3"][number % 2], "block"))
    feed.hear(event("dead", "dn3"))
    feed.hear(event("repaired", "dn1", "block"))
    now += RUN_GAP_S + 1
    feed.hear(event("repaired", "dn4", "block"))
    assert [story.text for story in reversed(feed.stories())] == [
        "dn2 was declared dead",
        "Copied 5,000 replicas to dn3, dn10",
        "dn3 was declared dead",
        "Copied 1 replica to dn1",
        "Copied 1 replica to dn4",
    ]


def test_the_feed_is_bounded_but_its_totals_are_whole():
    feed = Feed(lambda: 0)
    for _ in range(2 * MAX_STORIES):
        feed.hear(event("joined", "dn1"))
    assert (len(feed.stories()), feed.totals["joined"]) == (MAX_STORIES, 2 * MAX_STORIES)


def test_watch_follows_a_death_and_outlasts_the_namenode(make_cluster):
    cluster = make_cluster(datanodes=1, racks={"dn1": "[red]\x1b"})
    command = [sys.executable, "-m", "dfs.cli", "cluster", "status", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:

        def shows(text):
            return any(text in " ".join(line.split()) for line in watch.stdout)

        try:
            assert shows(r"[red]\x1b dn1 ✓ live")
            cluster.kill("dn1")
            assert shows("dn1 was declared dead")
            cluster.kill("namenode")
            assert shows("Waiting for the NameNode")
            cluster.start()
            assert shows("Healthy")
        finally:
            watch.terminate()
    assert watch.returncode == 128 + signal.SIGTERM
