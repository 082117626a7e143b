"""Filling real disks: small tmpfs mounts, so this must run in a mount namespace of its own."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from dfs import LocalCluster
from dfs.errors import StorageError
from tests.support.storage.checks import holders, on_disk, wait_until_tidy
from tests.support.waiting import wait_until

DATA = os.urandom(1 << 20)


def fill(folder):
    with suppress(OSError), open(folder / "ballast", "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def succeeds(work, *arguments):
    with suppress(StorageError):
        work(*arguments)
        return True
    return False


def fill_a_datanode(cluster):
    client, folder = cluster.client, cluster.directory("dn1")
    client.write("/before", DATA)
    fill(folder)
    client.write("/during", DATA)
    assert holders(cluster, "/during") == [{"dn2", "dn3"}]
    assert not list((folder / "incoming").iterdir())
    cluster.kill("dn1")
    cluster.revive("dn1")
    file = next(client.locate(["/before"]))
    wait_until(lambda: "dn1" in holders(cluster, "/before")[0])
    address = next(n for n in next(client.locate(["/before"])).blocks[0].datanodes if n.id == "dn1")
    assert client.datanodes.check(address, [file.blocks[0].block]) == {}
    client.delete("/before", trash=False)
    wait_until(lambda: ("dn1", "replicas", file.blocks[0].block.id) not in on_disk(cluster))
    (folder / "ballast").unlink()
    wait_until_tidy(cluster)


def fill_the_namenode(cluster):
    client, folder = cluster.client, cluster.directory("namenode")
    client.write("/doomed", DATA)
    fill(folder)
    made = []
    with pytest.raises(StorageError, match="NameNode's disk is full"):
        for number in range(100_000):
            client.mkdir(f"/folders/{number:0200}")
            made.append(f"/folders/{number:0200}")
    with pytest.raises(StorageError, match="NameNode's disk is full"):
        client.write("/refused", DATA)
    assert client.read("/during") == DATA
    client.delete("/doomed", trash=False)
    wait_until_tidy(cluster)

    cluster.kill("namenode")
    cluster.revive("namenode")
    assert client.read("/during") == DATA
    (folder / "ballast").unlink()
    wait_until(lambda: succeeds(client.mkdir, "/folders"))
    assert [each.path for each in client.listdir("/folders")] == made
    assert (folder / "reserve").exists()


def main(home):
    cluster = LocalCluster(home=home, datanodes=3, reserved_bytes=0, timing={"heartbeat_s": 0.1})
    home.mkdir(0o700)
    (home / "minidoop.lock").touch()
    for folder in (cluster.home.namenode.path, cluster.home.datanode("dn1").path):
        folder.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], check=True)
    with cluster:
        fill_a_datanode(cluster)
        fill_the_namenode(cluster)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
