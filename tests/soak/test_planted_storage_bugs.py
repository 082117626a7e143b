"""Each bug is patched in, and the check that `make test` runs must catch it."""

import pytest

from dfs import clock, replica
from namenode.blocks.block_map import Entry
from namenode.blocks.care import Care
from namenode.files import Files
from namenode.housekeeping import Housekeeping
from namenode.metadata.database import Database
from tests.support.storage import routes, sweep
from tests.support.storage.chaos import run_chaos
from tests.support.storage.fake_disk import FakeDisk
from tests.support.storage.simulation import simulate


def simulate_as_make_test_does():
    for seed in range(300):
        simulate(seed)


@pytest.mark.parametrize("skipped", ["incoming file", "replicas folder"])
def test_a_skipped_sync(monkeypatch, skipped):
    sync = FakeDisk.sync

    def sync_some(self, path):
        kind = f"{path.name} folder" if path.is_dir() else f"{path.parent.name} file"
        if kind != skipped:
            sync(self, path)

    monkeypatch.setattr(FakeDisk, "sync", sync_some)
    with pytest.raises(AssertionError, match="an acknowledged block is intact only on"):
        sweep.sample("put")


def test_a_reply_before_its_commit(monkeypatch):
    rename, do_chores = Files.rename, Housekeeping.do_chores

    def reply_first(self, *arguments):
        self._cluster.unwritten = lambda: rename(self, *arguments)

    def commit_later(self):
        vars(self._cluster).pop("unwritten", lambda: None)()
        do_chores(self)

    monkeypatch.setattr(Files, "rename", reply_first)
    monkeypatch.setattr(Housekeeping, "do_chores", commit_later)
    sweep.run("rename")  # without a crash, nothing shows
    with pytest.raises(AssertionError, match="acknowledged: True"):
        sweep.sample("rename")


def test_a_request_id_that_is_not_stored(monkeypatch):
    monkeypatch.setattr(Database, "_remember", lambda *_: None)
    with pytest.raises(AssertionError, match="the operation failed: NotFoundError"):
        sweep.sample("rename")


def also_delete(monkeypatch, is_doomed):
    review = Care._review

    def review_and_delete(self, block_id, now):
        entry = self.blocks.entries.get(block_id)
        for node in entry.holders if entry else ():
            if is_doomed(entry, node):
                node.deleting[block_id] = node.replicas[block_id]
        review(self, block_id, now)

    monkeypatch.setattr(Care, "_review", review_and_delete)


def test_unknown_blocks_deleted(monkeypatch):
    also_delete(monkeypatch, lambda entry, node: not entry.block)
    with pytest.raises(AssertionError, match="an unknown block was ordered deleted"):
        simulate_as_make_test_does()


def test_the_last_corrupt_copy_deleted(monkeypatch):
    also_delete(monkeypatch, lambda e, node: e.block and e.id in node.corrupt and not e.healthy())
    with pytest.raises(AssertionError, match="without a full set of verified others"):
        simulate_as_make_test_does()


def test_trimming_without_verifying_the_survivors(monkeypatch):
    monkeypatch.setattr(Care, "_is_verified", lambda *_: True)
    with pytest.raises(AssertionError, match="without a full set of verified others"):
        simulate_as_make_test_does()


def test_a_pending_deletion_counted_as_a_replica(monkeypatch):
    monkeypatch.setattr(Entry, "healthy", lambda e: [n for n in e.holders if e.id not in n.corrupt])
    with pytest.raises(AssertionError, match="ordered deleted still counts"):
        simulate_as_make_test_does()


def test_timeouts_on_raw_elapsed_time(monkeypatch):
    monkeypatch.setattr(clock, "TICK_S", float("inf"))
    with pytest.raises(AssertionError, match="was called dead after"):
        simulate_as_make_test_does()


def test_a_checksum_skipped_on_a_ranged_read(monkeypatch, tmp_path):
    read_chunks = replica.read_chunks

    def trust_ranges(stream, span, table):
        if span == replica.whole(span.block):
            yield from read_chunks(stream, span, table)
            return
        for offset in replica.chunk_range(span):
            chunk = replica.read_exactly(stream, replica.chunk_bytes(span.block, offset))
            yield chunk[max(span.start - offset, 0) : span.end - offset]

    monkeypatch.setattr(replica, "read_chunks", trust_ranges)
    with pytest.raises(AssertionError, match="a reader saw a wrong byte"):
        run_chaos(tmp_path, seed=1)


@pytest.mark.parametrize("view", ["Delete", "send"])
def test_a_route_without_the_token_check(tmp_path, view):
    change = f"if {view!r} in app.view_functions: app.view_functions[{view!r}].guards_itself = True"
    with (
        routes.listing_cluster(tmp_path, change) as cluster,
        pytest.raises(AssertionError, match="is open"),
    ):
        routes.walk(cluster, tmp_path)
