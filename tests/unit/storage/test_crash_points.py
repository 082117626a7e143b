"""A sample of the crash-point sweep. The soak tests run all of it."""

import random

import pytest

from tests.support.storage import sweep
from tests.support.storage.fake_disk import FakeDisk


@pytest.mark.parametrize("name", sweep.OPERATIONS)
def test_an_interrupted_operation_happens_whole_or_not_at_all(name):
    sweep.sample(name)


def test_a_replica_is_synced_and_its_folder_too_before_the_reply():
    steps = [step for daemon, step in sweep.steps_of("put") if daemon == "dn1"]
    assert steps == ["write", "sync file", "rename", "sync folder", "reply"] * 2


def test_the_fake_disk_keeps_only_what_was_synced(tmp_path):
    disk = FakeDisk(tmp_path)
    for name in ("synced", "unsynced data", "renamed", "removed"):
        disk.write(tmp_path / name, [b"data"])
        if name != "unsynced data":
            disk.sync(tmp_path / name)
    disk.sync(tmp_path)
    disk.write(tmp_path / "unsynced name", [b"data"])
    disk.sync(tmp_path / "unsynced name")
    disk.rename(tmp_path / "renamed", tmp_path / "new name")
    disk.remove(tmp_path / "removed")
    disk.cut_power()
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert found == {
        "synced": b"data",
        "unsynced data": b"",
        "renamed": b"data",
        "removed": b"data",
    }


def test_the_fake_disk_tears_and_zero_fills(tmp_path):
    disk = FakeDisk(tmp_path)
    for number in range(40):
        disk.write(tmp_path / str(number), [b"data"])
    disk.sync(tmp_path)
    disk.cut_power(random.Random(0))
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {b"data", b"da", b"da\0\0", b""}
