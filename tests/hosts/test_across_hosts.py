"""A cluster whose daemons share neither a network address nor a disk."""

import json
import random
import signal
from collections import Counter

import pytest

from tests.support.waiting import wait_until

EVERYONE = {"n1", "n2", "n3", "n4"}
# Each map waits for a file on its own host, so that a fault can be made to hit the running job.
HELD_JOB = """
import pathlib, time

def mapper(offset, line):
    disk = pathlib.Path({disk!r})
    while not (disk / "go").exists():
        (disk / "mapping").touch()
        time.sleep(0.05)
    for word in line.split():
        yield word, 1

def reducer(word, counts):
    yield word, sum(counts)
"""
WHERE_JOB = """
import pathlib, yaml

def mapper(offset, line):
    yield line, yaml.safe_load(pathlib.Path({disk!r}, "daemon.yaml").read_text())["id"]
"""


@pytest.fixture(scope="module")
def text(hosts):
    rng = random.Random(1)
    lines = (" ".join(f"w{rng.randrange(500)}" for _ in range(12)) for _ in range(150_000))
    text = "\n".join(lines) + "\n"
    (hosts.folders / "desk/text.txt").write_text(text)
    hosts.run("dfs", "put", "--block-size", "1M", "text.txt", "/text.txt")
    return text


def counts_in(hosts, folder):
    rows = (line.split("\t") for line in hosts.run("dfs", "cat", f"{folder}/part-*").splitlines())
    return {word: int(count) for word, count in rows}


def holders(hosts):
    return [set(block["datanodes"]) for block in hosts.json("dfs", "blocks", "/text.txt")]


def test_a_file_reads_back_and_has_replicas_in_both_racks(hosts, text):
    assert hosts.run("dfs", "cat", "/text.txt") == text
    for nodes in holders(hosts):
        assert len(nodes) == 3
        assert nodes & {"n1", "n2"} and nodes & {"n3", "n4"}


def test_a_job_shuffles_between_hosts(hosts, text):
    counters = hosts.json("mapreduce", "run", "wordcount", "/text.txt", "/counts")["counters"]
    assert counters["map_tasks"] > 1
    assert counts_in(hosts, "/counts") == Counter(text.split())


@pytest.mark.parametrize("name", ["a", "b", "c"])
def test_a_map_runs_on_the_one_host_that_holds_its_block(hosts, name):
    (hosts.folders / "desk/line.txt").write_text("tea\n")
    (hosts.folders / "desk/where.py").write_text(WHERE_JOB.format(disk=str(hosts.disk)))
    hosts.run("dfs", "put", "--replication", "1", "line.txt", f"/{name}")
    (holder,) = hosts.json("dfs", "blocks", f"/{name}")[0]["datanodes"]
    hosts.run("mapreduce", "run", "where.py", f"/{name}", f"/{name}.out")
    assert hosts.run("dfs", "cat", f"/{name}.out/part-00000") == f"tea\t{holder}\n"


def test_a_job_outlives_a_partition_and_the_host_rejoins(hosts, text):
    (hosts.folders / "desk/held.py").write_text(HELD_JOB.format(disk=str(hosts.disk)))
    job = hosts.launch("mapreduce", "run", "held.py", "/text.txt", "/held", "--json")
    busy = wait_until(
        lambda: [h for h in sorted(EVERYONE) if (hosts.folders / h / "mapping").exists()]
    )
    hosts.unplug(busy[0])
    try:
        for host in EVERYONE:
            (hosts.folders / host / "go").touch()
        assert json.loads(job.communicate()[0])["state"] == "succeeded"
        rest = EVERYONE - {busy[0]}
        wait_until(lambda: all(nodes == rest for nodes in holders(hosts)))
    finally:
        hosts.plug(busy[0])
    hosts.wait_for_live(EVERYONE)
    wait_until(lambda: all(len(nodes) == 3 for nodes in holders(hosts)))
    assert counts_in(hosts, "/held") == Counter(text.split())


def test_a_whole_rack_can_be_lost(hosts, text):
    for host in ("n1", "n2"):
        hosts.kill(host)
    assert hosts.run("dfs", "cat", "/text.txt") == text
    hosts.run("mapreduce", "run", "wordcount", "/text.txt", "/one-rack")
    assert counts_in(hosts, "/one-rack") == Counter(text.split())
    wait_until(lambda: all(nodes == {"n3", "n4"} for nodes in holders(hosts)))
    for host in ("n1", "n2"):
        hosts.start(host)
    wait_until(lambda: all(len(nodes) == 3 for nodes in holders(hosts)))


def test_sigterm_ends_a_daemon_cleanly_and_it_returns_with_its_files(hosts, text):
    hosts.daemons["head"].send_signal(signal.SIGTERM)
    assert hosts.daemons["head"].wait() == 0
    hosts.start("head")
    wait_until(lambda: (hosts.folders / "head/stderr").read_text().count("listens at") == 2)
    assert hosts.run("dfs", "cat", "/text.txt") == text
