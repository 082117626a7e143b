"""Metadata and folders that are not what they should be. None of them may cost a replica."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import msgspec
import pytest

from datanode.identity import Identity
from dfs import wire
from dfs.errors import ReadOnlyError, StorageError
from namenode import backup
from tests.support.storage.checks import holders, on_disk, states, wait_until_tidy
from tests.support.waiting import wait_until

SETTINGS = {"datanodes": 2}


def metadata(cluster):
    return cluster.directory("namenode") / "metadata.db"


def refusal(cluster, *arguments):
    """The last words of a daemon that will not run."""
    module, *node = arguments
    command = [sys.executable, "-P", "-m", module, str(cluster.home.path), *node]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    return result.stderr.splitlines()[-1]


def restore(cluster, file):
    folder = cluster.home.namenode.path
    command = [sys.executable, "-P", "-m", "namenode.backup", folder, "load", file]
    return subprocess.run(command, capture_output=True, text=True).stderr


@contextmanager
def metadata_set_aside(cluster, folder):
    """The NameNode is stopped, and has no metadata until the block ends."""
    cluster.kill("namenode")
    files = list(metadata(cluster).parent.glob("metadata.db*"))
    for file in files:
        shutil.move(file, folder)
    try:
        yield
    finally:
        if cluster.pid("namenode"):
            cluster.kill("namenode")
        for file in metadata(cluster).parent.glob("metadata.db*"):
            file.unlink()
        for file in files:
            shutil.move(folder / file.name, file)


def test_a_second_process_is_turned_away_from_a_folder(breakable):
    assert f"in use by process {breakable.pid('namenode')}" in refusal(breakable, "namenode")
    assert f"in use by process {breakable.pid('dn1')}" in refusal(breakable, "datanode", "dn1")


def test_damaged_or_newer_metadata_is_refused_and_left_as_it_is(breakable, tmp_path):
    backup.save(breakable.home.namenode, tmp_path / "backup")
    good = (tmp_path / "backup").read_bytes()
    with metadata_set_aside(breakable, tmp_path):
        metadata(breakable).write_bytes(damaged := good[:8192] + bytes(len(good) - 8192))
        reason = refusal(breakable, "namenode")
        assert "is damaged" in reason and f"dfs cluster restore {tmp_path / 'backup'}" in reason
        assert metadata(breakable).read_bytes() == damaged

        metadata(breakable).write_bytes(good)
        with closing(sqlite3.connect(metadata(breakable))) as db:
            db.execute("PRAGMA user_version=99")
        assert "format version 99" in refusal(breakable, "namenode")


def test_empty_metadata_makes_a_new_cluster_which_old_folders_do_not_join(breakable, tmp_path):
    breakable.client.write("/file", b"data")
    wait_until_tidy(breakable)
    old_id, before = breakable.client.status().cluster_id, on_disk(breakable)
    with metadata_set_aside(breakable, tmp_path):
        breakable.revive("namenode")
        wait_until(lambda: not breakable.pid("dn1") and not breakable.pid("dn2"))
        reason = (breakable.directory("dn1") / "stderr.log").read_text()
        assert old_id in reason and breakable.client.status().cluster_id in reason
        assert on_disk(breakable) == before
    assert breakable.start().client.read("/file") == b"data"


def test_a_copied_folder_never_counts_twice(breakable):
    client = breakable.client
    client.write("/file", b"data", replication=3)
    copy = breakable.home.datanode("copy").path
    wait_until(lambda: Identity.load(breakable.directory("dn1")).recalled_commit)
    shutil.copytree(breakable.directory("dn1"), copy, ignore=shutil.ignore_patterns("*.new"))
    try:
        assert "dn1 is already running" in refusal(breakable, "datanode", "copy")
    finally:
        shutil.rmtree(copy)
    assert holders(breakable, "/file") == [{"dn1", "dn2"}]


def test_a_wiped_node_is_filled_again_and_one_node_is_too_few_for_a_write(breakable):
    client = breakable.client
    client.write("/file", b"data")
    before = Identity.load(breakable.directory("dn2"))
    breakable.kill("dn2")
    with pytest.raises(StorageError, match="DataNodes"):
        client.write("/refused", b"data")
    wait_until(lambda: states(breakable)["dn2"] == "dead")
    with pytest.raises(StorageError, match="needs 2 live DataNodes with room, and there are 1"):
        client.write("/refused", b"data")

    newer = msgspec.structs.replace(before, format_version=99)
    (breakable.directory("dn2") / "identity.json").write_bytes(msgspec.json.encode(newer))
    assert "format version 99" in refusal(breakable, "datanode", "dn2")

    shutil.rmtree(breakable.directory("dn2"))
    breakable.start()
    wait_until_tidy(breakable)
    assert Identity.load(breakable.directory("dn2")).storage_id != before.storage_id


def test_older_metadata_is_noticed_and_deletes_nothing(breakable, tmp_path):
    client = breakable.client
    backup.save(breakable.home.namenode, tmp_path / "backup")
    client.write("/newer", b"data")
    wait_until_tidy(breakable)
    with closing(sqlite3.connect(tmp_path / "backup")) as db:
        (commits,) = db.execute("SELECT commits FROM cluster").fetchone()
    wait_until(lambda: Identity.load(breakable.directory("dn1")).recalled_commit > commits)
    with metadata_set_aside(breakable, tmp_path):
        shutil.copy(tmp_path / "backup", metadata(breakable))
        breakable.revive("namenode")
        with pytest.raises(ReadOnlyError, match="dfs cluster accept"):
            client.mkdir("/folder")
    breakable.revive("namenode")
    assert client.read("/newer") == b"data"
    assert not client.status().read_only


def test_a_backup_taken_under_writes_restores_and_newer_blocks_are_kept(breakable, tmp_path):
    client, file = breakable.client, tmp_path / "backup"
    client.write("/kept", b"kept")
    with ThreadPoolExecutor() as pool:
        writes = [pool.submit(client.write, f"/busy/{n}", b"%d" % n) for n in range(30)]
        writes[0].result()
        backup.save(breakable.home.namenode, file)
    with pytest.raises(StorageError, match="No such file or directory"):
        backup.save(breakable.home.namenode, tmp_path / "absent" / "backup")
    client.write("/newer", b"newer")
    wait_until_tidy(breakable)
    before = on_disk(breakable)
    assert "in use" in restore(breakable, file)

    breakable.kill("namenode")
    (tmp_path / "text").write_text("not metadata")
    assert "is damaged" in restore(breakable, tmp_path / "text")
    assert restore(breakable, file) == ""
    breakable.revive("namenode")
    assert client.read("/kept") == b"kept"
    assert client.stat_many(["/newer"]) == [None]
    for each in client.listdir("/busy"):
        assert client.read(each.path) == each.path.removeprefix("/busy/").encode()
    with pytest.raises(ReadOnlyError):
        client.write("/after", b"after")

    client.namenode.call(wire.AcceptMetadata())
    client.write("/after", b"after")
    breakable.kill("namenode")
    breakable.revive("namenode")
    client.write("/after", b"again", "overwrite")
    assert before <= on_disk(breakable)
