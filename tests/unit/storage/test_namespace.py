"""The namespace and its housekeeping, on a cluster that runs in one thread."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import NoneType

import pytest

from dfs import wire
from dfs.client.reading import FileReader
from dfs.errors import BlockMissingError, ExistsError, InvalidError, NotFoundError
from namenode import housekeeping
from namenode.metadata import edits, references, trash, tree
from namenode.metadata.database import Database
from tests.support.storage.reference import check_against_reference
from tests.support.storage.rig import Rig
from tests.support.waiting import wait_until


def count(rig, table):
    with rig.cluster.database.read() as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def stored(rig):
    return list(rig.folder.glob("dn*/replicas/*"))


def test_random_operations_agree_with_a_dict_across_power_cuts(tmp_path):
    with Rig(tmp_path, datanodes=1, block_size_bytes=8) as rig:

        def restart():
            rig.cut_power()
            rig.recover()
            rig.client_is_alive = True

        check_against_reference(rig.client, restart, examples=20, restarts=3)
        rig.settle()
        assert (count(rig, "inodes"), count(rig, "blocks"), stored(rig)) == (1, 0, [])


def test_listings_resume_across_pages(rig):
    wide = [f"/top/a/{number:04}" for number in range(wire.PAGE_ENTRIES * 2 - 1)]
    rig.client.mkdir(*wide, "/top/a-b", "/top/b/c")
    assert [each.path for each in rig.client.listdir("/top/a")] == wide
    walked = [each.path for each in rig.client.listdir("/top", recursive=True)]
    assert walked == ["/top/a", *wide, "/top/a-b", "/top/b", "/top/b/c"]


def test_a_deleted_tree_is_taken_apart_in_bounded_steps(rig):
    with rig.client.upload() as upload:
        for number in range(600):
            upload.create(f"/top/{number % 300}/{number}")
    rig.client.delete("/top", recursive=True, trash=False)
    sizes = [count(rig, "inodes")]
    while sizes[-1] > 1:
        rig.cluster.change(trash.reap)
        sizes.append(count(rig, "inodes"))
        assert 0 < sizes[-2] - sizes[-1] <= trash.REAP_INODES
    assert len(sizes) <= 6


def test_a_move_cannot_bury_anything_too_deep_to_name(rig):
    rig.client.write("/top" + "/d" * 126 + "/file", b"")
    with pytest.raises(InvalidError, match="128 levels"):
        rig.client.rename("/top", "/new/top", parents=True)
    assert [each.path for each in rig.client.listdir("/")] == ["/top"]
    rig.client.rename("/top", "/new")


def test_an_append_fails_if_its_file_has_moved(rig):
    rig.client.write("/file", b"head")
    with pytest.raises(NotFoundError), rig.client.create("/file", "append") as writer:
        writer.write(b"tail")
        rig.client.rename("/file", "/moved")
    assert [each.path for each in rig.client.listdir("/")] == ["/moved"]


def test_of_two_writers_to_one_path_the_first_to_close_wins(rig):
    with pytest.raises(ExistsError), rig.client.create("/file", block_size_bytes=2) as loser:
        loser.write(b"begun first")
        rig.client.write("/file", b"closed first")
    assert rig.client.read("/file") == b"closed first"


def test_a_file_replaced_during_a_read_gives_the_old_bytes_or_an_error(rig):
    rig.client.write("/file", b"aabbcc", block_size_bytes=2)
    pieces = rig.client.open("/file").pieces()
    assert next(pieces) == b"aa"
    rig.client.write("/file", b"xxyyzz", "overwrite", block_size_bytes=2)
    assert next(pieces) == b"bb"
    rig.settle()  # the old blocks are reclaimed
    with pytest.raises(BlockMissingError, match="bytes 4 to 6"):
        next(pieces)


def test_a_pin_keeps_a_deleted_files_blocks(rig):
    rig.client.write("/file", b"data")
    blocks = [each.block for each in next(rig.client.locate(["/file"])).blocks]
    rig.cluster.change(lambda transaction: references.pin(transaction, "job", blocks))
    rig.client.delete("/file", trash=False)
    rig.settle()
    located = rig.client.namenode.call(wire.Locate(blocks))
    assert FileReader(rig.client.datanodes, "/file", located).read() == b"data"
    rig.cluster.change(lambda transaction: references.unpin(transaction, "job"))
    rig.settle()
    assert stored(rig) == []


def test_a_reader_that_sees_a_new_file_finds_its_replicas(rig):
    found = []
    reader = threading.Thread(target=lambda: found.extend(rig.files.open(wire.Open(["/file"]))))

    def read_between_commit_and_block_map(daemon, step):
        if step == "committed" and rig.files.stat(wire.Stat(["/file"]))[0]:
            reader.start()
            reader.join(0.2)

    rig.on_point = read_between_commit_and_block_map
    rig.client.write("/file", b"data")
    reader.join()
    assert len(found[0].blocks[0].datanodes) == 3


def test_results_are_kept_for_at_least_their_time_and_then_forgotten(rig, monkeypatch):
    monkeypatch.setattr(housekeeping, "FORGET_ROWS", 2)
    for number in range(5):
        rig.client.mkdir(f"/{number}")
    rig.settle(seconds=601)
    rig.client.mkdir("/recent")
    assert count(rig, "results") == 6
    rig.settle(seconds=601)
    assert count(rig, "results") == 1


def test_tombstones_wait_for_a_node_that_is_away(rig):
    rig.client.write("/file", b"data")
    rig.kill("dn1")
    rig.client.delete("/file", trash=False)
    for _ in range(4):
        rig.cluster.clock.now += housekeeping.TOMBSTONES_KEPT_S
        rig.housekeeping.do_chores()
        rig.beat()
        with rig.cluster.locked() as manager:
            manager.tick(rig.cluster.clock.now)
    assert (count(rig, "tombstones"), len(stored(rig))) == (1, 1)
    rig.settle()
    rig.settle(seconds=housekeeping.TOMBSTONES_KEPT_S)
    assert (count(rig, "tombstones"), stored(rig)) == (0, [])


def test_a_jump_of_the_wall_clock_empties_no_trash_and_ends_no_lease(rig, monkeypatch):
    rig.client.write("/trashed", b"data")
    rig.client.delete("/trashed")
    with rig.client.upload() as upload:
        upload.create("/open").write(b"data")
        upload.finish()
        next_year_ns = time.time_ns() + 365 * 86400 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: next_year_ns)
        monkeypatch.setattr(time, "time", lambda: next_year_ns / 1e9)
        rig.settle(seconds=1)
    rig.settle(seconds=61)
    assert rig.client.read(rig.client.restore("/trashed")) == rig.client.read("/open")


def test_changes_that_share_a_commit_fail_alone(tmp_path):
    database = Database(tmp_path, on_commit=lambda transaction: None)
    batches = [["/a"], ["/b", "/a"], ["/c"]]
    with ThreadPoolExecutor(3) as pool:
        outcomes = []
        for paths in batches:
            call = wire.MakeDirectories(paths, exist_ok=False)
            outcomes.append(pool.submit(database.write, partial(edits.make_directories, call=call)))
            wait_until(lambda: database._waiting.qsize() == len(outcomes))
        threading.Thread(target=database.run_writer, daemon=True).start()
    assert [type(each.exception()) for each in outcomes] == [NoneType, ExistsError, NoneType]
    assert database.commits == 1
    with database.read() as db:
        assert [each.path for each in tree.walk(db, tree.root(db))] == ["/a", "/c"]


def test_statuses_in_bulk_come_in_the_order_asked(rig):
    rig.client.mkdir("/a/1", "/a/2", "/b/1")
    asked = ["/a/2", "/a/1", "/a/2", "/a/3", "/", "/b", "/c/1", "/b/1", "/b/2", "/a/1"]
    found = [status and status.path for status in rig.client.stat_many(asked)]
    assert found == [None if path in ("/a/3", "/c/1", "/b/2") else path for path in asked]
