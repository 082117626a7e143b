import os
import signal
import socket
import time

import psutil
import pytest

from dfs import Client
from dfs.cluster.launcher import Launcher
from dfs.home import Home
from mapreduce import Job
from tests.support.waiting import wait_until


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty DFS_HOME. Whatever the test starts there is stopped."""
    home = Home(tmp_path / "home")
    monkeypatch.setenv("DFS_HOME", str(home.path))
    monkeypatch.delenv("DFS_URL", raising=False)
    yield home
    Launcher(home).stop()


def states(dfs):
    return {
        node["id"]: node["state"] for node in dfs("cluster", "status", "--json").json["datanodes"]
    }


def test_files_survive_every_kind_of_restart(dfs, home):
    assert "2 DataNodes" in dfs("cluster", "start", "--datanodes", 2, "--port", 0).out
    dfs("put", "-", "/f", stdin=b"kept")
    first = dfs("cluster", "status", "--json").json
    assert first["token_file"] == str(home.token_file)
    assert [(n["id"], n["state"], n["directory"]) for n in first["datanodes"]] == [
        (name, "live", str(home.datanode(name).path)) for name in ("dn1", "dn2")
    ]

    assert "already running" in dfs("cluster", "start").out
    assert "another `port`" in dfs("cluster", "start", "--port", 1, status=1).err
    assert dfs("cluster", "status", "--json").json["namenode"] == first["namenode"]

    for daemon in [first["namenode"], *first["datanodes"]]:
        os.kill(daemon["pid"], signal.SIGKILL)
    wait_until(lambda: not home.any_running())
    assert "dfs cluster start" in dfs("cluster", "status", status=1).err
    dfs("cluster", "start")
    assert dfs("cat", "/f").data == b"kept"

    dfs("cluster", "backup", "saved.db")
    assert "File exists" in dfs("cluster", "backup", "saved.db", status=1).err
    dfs("mkdir", "/later")
    assert "cluster stop" in dfs("cluster", "restore", "saved.db", status=1).err
    dfs("cluster", "stop")
    assert dfs("cluster", "stop").out == "No cluster is running.\n"
    dfs("cluster", "restore", "saved.db")
    dfs("cluster", "start")
    assert "read-only" in dfs("mkdir", "/x", status=1).err
    dfs("cluster", "accept")
    dfs("mkdir", "/x")
    assert dfs("ls", "-C", "/").lines == ["/f", "/x"]
    assert dfs("cat", "/f").data == b"kept"

    dfs("cluster", "destroy")
    assert not home.path.exists()


def test_without_a_cluster_commands_say_how_to_start_one(dfs, home):
    for args in (["ls"], ["cat", "/a", "/b"], ["test", "-e", "/"], ["cluster", "kill", "dn1"]):
        (line,) = dfs(*args, status=1).err.splitlines()
        assert "Run `dfs cluster start`" in line


def test_a_newcomers_slip_is_answered_with_the_right_form(dfs, home):
    assert "`dfs cluster start`" in dfs("start", status=255).err
    for command in ("put", "cp", "mv", "append", "getmerge"):
        assert "Give both SRC and DST" in dfs(command, "a.txt", status=255).err
    assert "such as /a/b" in dfs("ls", "hdfs://host:9000/a/b", status=1).err
    assert "...\n" not in dfs("--help").out.partition("Commands:")[2]


def test_a_start_that_cannot_work_starts_nothing(dfs, home, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in dfs("cluster", "start", "--port", port, status=1).err
    (tmp_path / "c.yaml").write_text("replicaton: 2\n")
    assert "replicaton" in dfs("cluster", "start", "--config", "c.yaml", status=1).err
    assert not home.any_running()


def test_a_users_own_folder_is_never_claimed_or_destroyed(dfs, home):
    home.namenode.path.mkdir(parents=True)
    assert "did not make" in dfs("cluster", "start", "--port", 0, status=1).err
    dfs("cluster", "destroy")
    assert home.namenode.path.exists()


def test_a_stale_pid_is_never_signalled(dfs, home):
    home.namenode.path.mkdir(parents=True)
    (home.path / "minidoop.lock").touch()
    (home.namenode.path / "lock").write_text(f'{{"pid": {os.getpid()}}}')
    assert dfs("cluster", "stop").out == "No cluster is running.\n"


def test_faults(dfs, make_cluster, monkeypatch):
    cluster = make_cluster(datanodes=2)
    dfs("put", "-", "/f", stdin=b"data")

    dfs("cluster", "corrupt", "/f", "--datanode", "dn1")
    report = dfs("fsck", "--json").json
    [problem] = report["problems"]
    assert (problem["path"], problem["blocks"][0]["corrupt_on"]) == ("/f", ["dn1"])
    assert (report["healthy"], report["corrupt_replicas"]) == (True, 1)
    wait_until(lambda: not dfs("fsck", "--json").json["problems"], "the repair")
    assert dfs("fsck", "/f").lines[-1] == "The filesystem under path '/f' is HEALTHY"

    dfs("cluster", "pause", "namenode")
    assert "dfs cluster resume namenode" in dfs("cluster", "status", status=1).out
    dfs("cluster", "resume", "namenode")
    dfs("cluster", "pause", "dn1")
    assert psutil.Process(cluster.pid("dn1")).status() == psutil.STATUS_STOPPED
    assert "(paused)" in dfs("cluster", "status").out
    dfs("cluster", "resume", "dn1")
    assert "no tasks" in dfs("cluster", "slow", "namenode", status=1).err
    assert "dn1, dn2" in dfs("cluster", "kill", "dn3", status=1).err

    dfs("cluster", "kill", "dn2")
    wait_until(lambda: states(dfs)["dn2"] == "dead")
    assert "/f: bytes 0 to 4 are under-replicated" in dfs("fsck").out
    dfs("cluster", "corrupt", "/f")
    report = dfs("fsck", "--json", status=1).json
    assert (report["healthy"], report["corrupt"]) == (False, 1)
    assert "dfs fsck /f" in dfs("cat", "/f", status=1).err
    dfs("cluster", "revive", "dn2")
    dfs("cluster", "kill", "namenode")
    assert dfs("cluster", "status", "--json", status=1).json["namenode"]["state"] == "stopped"
    dfs("cluster", "revive", "namenode")
    assert dfs("cat", "/f").data == b"data"


def test_a_slowed_node_keeps_stopping_its_tasks(dfs, make_cluster, tmp_path):
    make_cluster(datanodes=1)
    dfs("put", "-", "/f", stdin=b"line")
    pid_file, gate = tmp_path / "pid", tmp_path / "gate"

    def mapper(offset, line):
        pid_file.write_text(str(os.getpid()))
        while not gate.exists():
            time.sleep(0.01)

    job = Job(mapper).submit("/f", "/out")
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    task = psutil.Process(int(pid_file.read_text()))
    assert "20 times slower" in dfs("cluster", "slow", "dn1").out
    wait_until(lambda: task.status() == psutil.STATUS_STOPPED)
    assert "full speed" in dfs("cluster", "slow", "dn1", "--factor", 1).out
    gate.touch()
    job.wait()


def test_commands_aimed_elsewhere_leave_the_local_cluster_alone(dfs, cluster, home, monkeypatch):
    monkeypatch.setenv("DFS_URL", cluster.url)
    monkeypatch.setenv("DFS_TOKEN", cluster.token)
    assert dfs("cluster", "status", "--json").json["url"] == cluster.url
    for args in (["kill", "dn1"], ["stop"], ["destroy"]):
        assert "Unset DFS_URL" in dfs("cluster", *args, status=1).err


def test_growing_and_shrinking(dfs, make_cluster):
    make_cluster(datanodes=1)
    dfs("put", "--block-size", "1K", "-", "/f", stdin=bytes(10 << 10))

    def holders():
        return [name for block in dfs("blocks", "--json", "/f").json for name in block["datanodes"]]

    assert dfs("cluster", "add", "--rack", "r2").out == "Added dn2.\n"
    assert Client().status().datanodes[1].rack == "r2"
    wait_until(lambda: Client().status().datanodes[0].used_bytes)
    assert "Moved" in dfs("cluster", "balance").out
    assert 4 <= holders().count("dn2") <= 6
    dfs("cluster", "decommission", "dn1")
    assert states(dfs)["dn1"] == "decommissioned"
    dfs("cluster", "kill", "dn1")
    assert dfs("cat", "/f").data == bytes(10 << 10)
