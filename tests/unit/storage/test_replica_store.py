"""A DataNode's disk when it fails to read, and what the node accepts onto it."""

import errno
import io
import shutil

import pytest

from dfs import replica, wire
from dfs.client.fsck import check_files
from dfs.errors import ChecksumError


@pytest.fixture
def block(rig):
    rig.client.write("/file", b"data")
    return next(rig.client.locate(["/file"])).blocks[0].block


def fail_reads(rig, name, number, monkeypatch):
    def refuse(path):
        raise OSError(number, "cannot read")

    monkeypatch.setattr(rig.disks[name], "open", refuse)


def read_from(rig, name):
    file = next(rig.client.locate(["/file"]))
    file.blocks[0].datanodes.sort(key=lambda node: node.id != name)
    return rig.client.reader(file).read()


def test_a_bad_sector_is_reported_and_the_replica_replaced(rig, block, monkeypatch):
    fail_reads(rig, "dn1", errno.EIO, monkeypatch)
    assert read_from(rig, "dn1") == b"data"
    rig.settle()
    news = [(each.kind, each.node) for each in rig.cluster.notices(0) if each.block_id]
    assert news == [("corrupt", "dn1"), ("repaired", "dn1")]


def test_fsck_names_a_corrupt_replica_that_is_repaired_before_it_ends(rig, block, monkeypatch):
    rig.disks["dn1"].rot(rig.replica("dn1", block.id))
    monkeypatch.setattr(rig.nodes["dn1"], "report_now", rig.settle)
    [file] = check_files(rig.client, "/file")
    assert file.blocks[0].corrupt_on == ["dn1"]
    assert rig.cluster.status().corrupt_replicas == 0


def test_a_last_replica_returns_when_its_disk_recovers(rig, monkeypatch):
    rig.client.write("/file", b"data", replication=1)
    located = next(rig.client.locate(["/file"])).blocks[0]
    store = rig.nodes[located.datanodes[0].id].store
    with monkeypatch.context() as patch:
        fail_reads(rig, located.datanodes[0].id, errno.EIO, patch)
        store.verify(located.block.id)
    rig.settle()
    assert rig.cluster.status().missing_blocks == 1
    store.rescan()
    rig.settle()
    assert rig.client.read("/file") == b"data"


def test_running_out_of_descriptors_is_no_proof_of_corruption(rig, block, monkeypatch):
    fail_reads(rig, "dn1", errno.EMFILE, monkeypatch)
    assert read_from(rig, "dn1") == b"data"
    rig.settle()
    assert not [each for each in rig.cluster.notices(0) if each.block_id]


def test_small_blocks_are_repaired_together_and_a_rotten_source_holds_none_up(rig):
    paths = [f"/{number}" for number in range(40)]
    with rig.client.upload() as upload:
        for path in paths:
            upload.create(path).write(path.encode())
    blocks = [file.blocks[0].block for file in rig.client.locate(paths)]
    steps = []
    rig.on_point = lambda *step: steps.append(step)

    def lose_and_repair():
        for block in blocks:
            rig.disks["dn1"].remove(rig.replica("dn1", block.id))
        rig.nodes["dn1"].store.rescan()
        rig.settle()
        assert all(rig.nodes["dn1"].store.verify(block.id, block) for block in blocks)

    lose_and_repair()
    assert steps.count(("dn1", "sync folder")) == 2  # one for each source
    for block in blocks[:10]:
        rig.disks["dn2"].rot(rig.replica("dn2", block.id))
    lose_and_repair()


def test_a_copy_must_match_the_namenodes_checksum(rig, block):
    table = replica.make_table([b"fake"])
    forged = wire.Block(block.id, 4, replica.crc32c(table))
    stream = io.BytesIO(replica.make_preamble(forged, table) + b"fake")
    with pytest.raises(ChecksumError):
        rig.nodes["dn1"].store.receive(stream, [block])
    assert rig.nodes["dn1"].store.verify(block.id, block)


def test_a_batch_that_is_cut_anywhere_stores_nothing(rig, block):
    whole = rig.replica("dn1", block.id).read_bytes()
    rig.client.delete("/file", trash=False)
    rig.settle()
    for length in range(2 * len(whole)):
        with pytest.raises(ChecksumError):
            rig.nodes["dn1"].store.receive(io.BytesIO((whole * 2)[:length]), [None, None])
    assert not list(rig.folder.glob("dn1/*/*"))


def test_a_folder_that_returns_under_another_name_replaces_itself(rig, block):
    rig.settle()
    rig.nodes["dn1"]._identity.recalled_commit = rig.cluster.database.commits
    rig.nodes["dn1"]._identity.save(rig.disks["dn1"].root, rig.disks["dn1"])
    rig.kill("dn1")
    shutil.copytree(rig.disks.pop("dn1").root, rig.folder / "dn9")
    rig.add_disk("dn9")
    rig.recover()
    assert not rig.cluster.status().read_only
    holders = next(rig.client.locate(["/file"])).blocks[0].datanodes
    assert {node.id for node in holders} == {"dn2", "dn3", "dn9"}
