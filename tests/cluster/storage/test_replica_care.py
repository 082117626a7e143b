"""Replicas look after themselves: placement, the scrub, reclaiming, and nodes that come and go."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from dfs import wire
from dfs.errors import InvalidError, LeaseError, NotFoundError
from dfs.net.namenode import new_id
from tests.support.storage.checks import (
    blocks_of,
    holders,
    on_disk,
    replica_file,
    states,
    wait_until_tidy,
)
from tests.support.waiting import wait_until

RACKS = {"dn1": "east", "dn2": "east", "dn3": "east", "dn4": "west"}
SETTINGS = {"racks": RACKS, "block_size_bytes": 1000}
TIMING = {"scrub_cycle_s": 2, "lease_s": 3, "trash_s": 3}
DATA = os.urandom(12_000)


def test_every_block_spans_racks_and_a_rack_fills_evenly(breakable):
    breakable.client.write("/file", DATA, replication=2)
    placed = holders(breakable, "/file")
    assert all({RACKS[node] for node in nodes} == {"east", "west"} for nodes in placed)
    counts = Counter(node for nodes in placed for node in nodes)
    assert all(3 <= counts[node] <= 5 for node in ("dn1", "dn2", "dn3"))


def test_replication_can_be_raised_and_lowered_and_racks_are_kept(breakable):
    breakable.client.write("/file", DATA, replication=1)
    for replication in (4, 2):
        breakable.client.set_attributes("/file", replication=replication)
        wait_until_tidy(breakable)
    assert all("dn4" in nodes for nodes in holders(breakable, "/file"))
    assert breakable.client.read("/file") == DATA


def test_the_scrub_finds_rot_that_nobody_reads(breakable):
    breakable.client.write("/file", DATA[:1000], replication=4)
    path = replica_file(breakable, "dn2", blocks_of(breakable, "/file")[0])
    intact = path.read_bytes()
    breakable.corrupt("/file", datanode="dn2")
    wait_until(lambda: path.exists() and path.read_bytes() == intact)


def test_replaced_deleted_and_aborted_blocks_are_reclaimed(breakable):
    client = breakable.client
    client.write("/folder/file", DATA)
    client.write("/folder/file", DATA[::-1], "overwrite")
    with pytest.raises(KeyError), client.upload() as upload:
        upload.create("/folder/file", "overwrite").write(DATA)
        upload.finish()
        raise KeyError
    assert client.read("/folder/file") == DATA[::-1]
    wait_until_tidy(breakable)
    client.delete("/folder", recursive=True, trash=False)
    wait_until(lambda: not on_disk(breakable))


def test_a_killed_writer_publishes_nothing_and_its_blocks_go_with_its_lease(breakable):
    code = """
import dfs.client, os
upload = dfs.client.Client().upload()
upload.create("/file").write(bytes(5000))
print(len(upload.finish()[0].blocks), flush=True)
os.kill(os.getpid(), 9)
"""
    command, env = [sys.executable, "-c", code], os.environ | breakable.env
    assert subprocess.run(command, env=env, stdout=subprocess.PIPE).stdout == b"5\n"
    late = wire.Stage(new_id(), 0, [wire.NewFile("/late", [], 1, 1)])
    breakable.client.namenode.call(late)
    breakable.client.namenode.call(wire.Abort(late.upload))
    wait_until(lambda: not on_disk(breakable))
    with pytest.raises(LeaseError):
        breakable.client.namenode.call(wire.Publish(wire.Stage(late.upload, 1, [])))
    assert list(breakable.client.listdir("/")) == []


def test_the_trash_keeps_a_file_for_a_while_and_then_frees_it(breakable):
    client = breakable.client
    client.write("/file", DATA)
    client.delete("/file")
    assert [each.path for each in client.trash()] == ["/file"]
    wait_until(lambda: not on_disk(breakable))
    with pytest.raises(NotFoundError, match="not in the trash"):
        client.restore("/file")


def test_a_node_is_drained_and_balance_fills_it_again(breakable):
    client = breakable.client
    client.write("/file", DATA, replication=4)
    with pytest.raises(InvalidError, match="only 3 other DataNodes"):
        client.namenode.call(wire.Decommission("dn1"))
    client.set_attributes("/file", replication=2)
    wait_until_tidy(breakable)
    client.namenode.call(wire.Decommission("dn1"))
    wait_until(lambda: states(breakable)["dn1"] == "decommissioned")
    assert all(len(nodes - {"dn1"}) == 2 for nodes in holders(breakable, "/file"))

    breakable.kill("namenode")
    breakable.revive("namenode")
    wait_until(lambda: states(breakable)["dn1"] == "decommissioned")
    client.write("/file", DATA, "overwrite", replication=2)
    wait_until_tidy(breakable)
    assert not any("dn1" in nodes for nodes in holders(breakable, "/file"))

    client.namenode.call(wire.Decommission("dn1", cancel=True))
    wait_until(lambda: client.status().datanodes[0].replicas == 0)
    assert client.namenode.call(wire.Balance()) >= 3
    wait_until(lambda: not client.status().pending_moves)
    wait_until_tidy(breakable)
    placed = holders(breakable, "/file")
    assert sum("dn1" in nodes for nodes in placed) >= 3
    assert all("dn4" in nodes for nodes in placed)
    assert client.read("/file") == DATA


@pytest.mark.parametrize("restart", [False, True])
def test_a_node_is_not_drained_before_the_uploads_that_it_holds_end(make_cluster, restart):
    cluster = make_cluster(datanodes=2)
    client = cluster.client
    with client.upload() as upload:
        upload.create("/file", replication=1).write(DATA)
        holder = upload.finish()[0].blocks[0].receipts[0].node
        if restart:
            cluster.kill("namenode")
            cluster.revive("namenode")
        client.namenode.call(wire.Decommission(holder))
        assert states(cluster)[holder] == "decommissioning"
    wait_until(lambda: states(cluster)[holder] == "decommissioned")
    cluster.kill(holder)
    assert client.read("/file") == DATA
