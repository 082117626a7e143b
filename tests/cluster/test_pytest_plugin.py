"""The plugin as another project uses it: through its entry point, in a pytest of its own."""

import subprocess
import sys
import textwrap

import psutil
import pytest

from dfs import LocalCluster
from dfs.home import Home
from tests.support.waiting import wait_until


@pytest.fixture
def project(tmp_path):
    """Saves a test file, and returns the command that runs it."""

    def save(code):
        (tmp_path / "test_it.py").write_text(textwrap.dedent(code))
        return [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/temp", str(tmp_path)]

    return save


def run(command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_parallel_tests_get_separate_clusters(project, tmp_path):
    command = project("""
        import fsspec, pytest

        @pytest.fixture(scope="session")
        def dfs_settings():
            return {"datanodes": 1}

        @pytest.mark.parametrize("n", range(2))
        def test_alone(dfs_cluster, n):
            with fsspec.open("dfs:///only", "x") as file:
                file.write("mine")
            assert dfs_cluster.client.read("/only") == b"mine"
            assert dfs_cluster.datanodes == ["dn1"]

        def test_shared(dfs_session_cluster):
            assert fsspec.filesystem("dfs").ls("/") == []
    """)
    assert "3 passed" in run([*command, "-n", "2"])
    homes = [Home(lock.parent) for lock in tmp_path.glob("temp/*/*/minidoop.lock")]
    assert len({home.path.resolve() for home in homes}) == 3
    assert not any(home.any_running() for home in homes)


def test_the_plugin_imports_nothing_until_it_is_used(project):
    command = project("""
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.split(".")[0] in ("dfs", "msgspec")}
            assert ours == {"dfs", "dfs.pytest_plugin"}
    """)
    assert "1 passed" in run(command)


def test_nothing_outlives_a_killed_test_process(project, tmp_path):
    command = project("""
        import pathlib, time, pytest

        @pytest.mark.dfs_cluster(datanodes=2)
        def test_hangs(dfs_cluster):
            dfs_cluster.pause("dn1")
            pathlib.Path(__file__).with_name("ready").touch()
            time.sleep(120)
    """)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as tests:
        try:
            wait_until((tmp_path / "ready").exists)
            daemons = psutil.Process(tests.pid).children(recursive=True)
        finally:
            tests.kill()
    assert len(daemons) >= 3
    for daemon in daemons:
        wait_until(lambda daemon=daemon: is_gone(daemon), daemon)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_local_cluster_keeps_its_url_and_leaves_no_files():
    with LocalCluster(datanodes=1) as cluster:
        cluster.filesystem.pipe("/f", b"data")
        url = cluster.url
        cluster.kill("namenode")
        cluster.revive("namenode")
        assert (cluster.url, cluster.filesystem.cat("/f")) == (url, b"data")
    assert not cluster.home.path.exists()


def test_a_local_cluster_does_not_take_over_one_that_is_running(cluster):
    with pytest.raises(ValueError, match="already running"), LocalCluster(home=cluster.home.path):
        pass
    assert cluster.client.status().pid == cluster.pid("namenode")
