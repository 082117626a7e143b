"""Daemons that are killed or paused while files are read and written."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dfs import wire
from dfs.client import Client
from dfs.client.fsck import check_files
from dfs.errors import BlockMissingError, ExistsError, NotFoundError, UnavailableError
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
from tests.support.webhdfs import WebHdfs, failure

TIMING = {"dead_silent_s": 3, "lease_s": 3, "safe_mode_s": 120}
DATA = random.Random(0).randbytes(600_000)


def test_a_read_resumes_elsewhere_and_the_dead_node_is_made_up_for_and_then_trimmed(breakable):
    data = DATA * 60  # more than sockets can buffer
    breakable.client.write("/file", data)
    client = Client(home=breakable.home.path, direct_reads=False)
    file = next(client.locate(["/file"]))
    victim = file.blocks[0].datanodes[0].id
    pieces = client.reader(file).pieces()
    first = next(pieces)
    breakable.kill(victim)
    assert first + b"".join(pieces) == data

    wait_until(lambda: holders(breakable, "/file") == [set(breakable.datanodes) - {victim}])
    assert states(breakable)[victim] == "dead"
    breakable.revive(victim)
    wait_until_tidy(breakable)
    kinds = [each.kind for each in client.namenode.call(wire.Notices())]
    assert kinds.index("dead") < kinds.index("repaired")
    wait_until(lambda: "trimmed" in [each.kind for each in client.namenode.call(wire.Notices())])


def test_a_write_finishes_elsewhere_and_the_partial_replica_goes_at_restart(breakable):
    incoming = breakable.directory("dn1") / "incoming"
    with breakable.client.create("/file", block_size_bytes=100_000) as writer:
        writer.write(DATA)
        wait_until(lambda: any(name == "dn1" for name, *_ in on_disk(breakable)))
        breakable.kill("dn1")
        (incoming / "0").write_bytes(DATA[:1000])  # whether or not the kill left one
        writer.write(DATA)
    assert breakable.client.read("/file") == DATA * 2
    assert holders(breakable, "/file")[6:] == [{"dn2", "dn3", "dn4"}] * 6
    breakable.revive("dn1")
    wait_until_tidy(breakable)


def test_a_block_with_no_replica_is_an_error_until_one_returns(breakable):
    client = breakable.client
    client.write("/file", DATA, replication=1)
    [[holder]] = holders(breakable, "/file")
    breakable.kill(holder)
    with pytest.raises(BlockMissingError, match=r"/file: cannot read bytes 0 to 600000 .*dfs fsck"):
        client.read("/file")
    wait_until(lambda: client.status().missing_blocks == 1)
    assert [block.state for file in check_files(client, "/") for block in file.blocks] == [
        "missing"
    ]

    client.namenode.call(wire.Decommission(holder))
    assert states(breakable)[holder] == "dead", "its disk holds the only copy"
    client.namenode.call(wire.Decommission(holder, cancel=True))
    breakable.revive(holder)
    assert client.read("/file") == DATA
    wait_until(lambda: client.status().missing_blocks == 0)


def test_a_paused_datanode_is_given_up_and_rejoins_on_waking(breakable, paused):
    breakable.client.write("/file", DATA)
    [[victim, *_]] = holders(breakable, "/file")
    with paused(breakable, victim):
        wait_until(lambda: holders(breakable, "/file") == [set(breakable.datanodes) - {victim}])
    wait_until(lambda: states(breakable)[victim] == "live")
    wait_until_tidy(breakable)


def test_a_namenode_that_wakes_blames_nobody_and_keeps_leases(breakable, paused):
    client = breakable.client
    upload = new_id()
    seen = client.namenode.call(wire.Notices())[-1].number
    client.namenode.call(wire.Stage(upload, 0, [wire.NewFile("/file", [], 1, 1)]))
    with paused(breakable, "namenode"):
        time.sleep(TIMING["dead_silent_s"] + 0.5)  # the length of the pause is the point
    client.namenode.call(wire.Publish(wire.Stage(upload, 1, [])))
    client.write("/other", DATA)
    assert "dead" not in [each.kind for each in client.namenode.call(wire.Notices(seen))]


def test_after_every_process_is_killed_nothing_is_lost_and_retries_take_effect_once(breakable):
    client = breakable.client

    def call(message, request_id):
        return client.namenode.retry(
            lambda link, url: link.call(url, message, request_id=request_id)
        )

    client.write("/old", DATA, block_size_bytes=250_000)
    rename, refused = new_id(), new_id()
    call(wire.Rename("/old", "/new"), rename)
    with pytest.raises(NotFoundError):
        call(wire.Delete(["/old"]), refused)
    client.write("/old", b"newer")
    for name in ["namenode", *breakable.datanodes]:
        breakable.kill(name)
    breakable.start()

    call(wire.Rename("/old", "/new"), rename)
    with pytest.raises(NotFoundError):
        call(wire.Delete(["/old"]), refused)
    with pytest.raises(ExistsError):
        call(wire.Rename("/old", "/new"), new_id())
    assert (client.read("/new"), client.read("/old")) == (DATA, b"newer")


def test_in_safe_mode_writers_wait_and_nothing_is_repaired(breakable):
    client = breakable.client
    client.write("/file", DATA)
    wait_until_tidy(breakable)
    [[slow, *_]], before = holders(breakable, "/file"), on_disk(breakable)
    breakable.kill("namenode")
    breakable.pause(slow)
    with ThreadPoolExecutor() as pool:
        try:
            revived = pool.submit(breakable.revive, "namenode")
            wait_until(lambda: len(holders(breakable, "/file")[0]) == 2)
            assert client.status().safe_mode
            assert client.read("/file") == DATA
            with pytest.raises(UnavailableError, match="safe mode"):
                client.namenode.call_once(wire.MakeDirectories(["/folder"]))
            web = WebHdfs(client.namenode.url, delegation=breakable.token)
            assert failure(web.ask("MKDIRS", "/folder")) == (403, "RetriableException")
            assert web.json("GETFILESTATUS", "/file")["length"] == len(DATA)
            waiting = pool.submit(client.mkdir, "/folder")
            assert on_disk(breakable) == before
        finally:
            breakable.resume(slow)
    revived.result(), waiting.result()
    assert "repaired" not in [each.kind for each in client.namenode.call(wire.Notices())]


def flip(path, other):
    path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))


DAMAGE = {
    "flipped": flip,
    "truncated": lambda path, other: os.truncate(path, 1000),
    "emptied": lambda path, other: os.truncate(path, 0),
    "swapped": lambda path, other: path.write_bytes(other.read_bytes()),
    "removed": lambda path, other: path.unlink(),
}


@pytest.mark.parametrize("direct_reads", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_reader_passes_over_a_damaged_replica_and_has_it_replaced(
    breakable, damage, direct_reads
):
    breakable.client.write("/file", DATA, replication=4, block_size_bytes=300_000)
    client = Client(home=breakable.home.path, direct_reads=direct_reads)
    file = next(client.locate(["/file"]))
    first = file.blocks[0].datanodes[0].id
    path, other = (replica_file(breakable, first, each.block) for each in file.blocks)
    intact = path.read_bytes()
    DAMAGE[damage](path, other)
    assert b"".join(client.reader(file).pieces(299_990, 300_010)) == DATA[299_990:300_010]
    wait_until(lambda: path.exists() and path.read_bytes() == intact)


def test_when_every_replica_is_corrupt_they_are_kept_and_a_good_copy_heals_them(breakable):
    client = breakable.client
    client.write("/file", DATA)
    [block], [nodes] = blocks_of(breakable, "/file"), holders(breakable, "/file")
    intact = replica_file(breakable, min(nodes), block).read_bytes()
    for node in nodes:
        flip(replica_file(breakable, node, block), None)
    with pytest.raises(BlockMissingError, match="/file: cannot read bytes 524288 to 600000"):
        client.read("/file")
    wait_until(lambda: client.status().corrupt_replicas == 3)
    assert [each.state for file in check_files(client, "/") for each in file.blocks] == ["corrupt"]
    assert {(node, "corrupt", block.id) for node in nodes} <= on_disk(breakable)

    breakable.kill(min(nodes))
    replica_file(breakable, min(nodes), block).write_bytes(intact)
    breakable.revive(min(nodes))
    assert client.read("/file") == DATA
    wait_until_tidy(breakable)
