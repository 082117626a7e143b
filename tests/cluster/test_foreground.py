"""Daemons run from YAML files, with TLS. `tests/hosts` puts them on separate networks."""

import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
import hdfs
import pytest
import yaml

from dfs import Client
from dfs.cli.env import client_variables
from dfs.errors import AccessError, DfsError, InvalidError
from dfs.net.credentials import Credentials
from dfs.net.site import host_site
from dfs.settings import Timing
from tests.support.docs import run_page
from tests.support.waiting import wait_until

DFS = Path(sys.executable).parent / "dfs"


def write_file(folder, role, **fields):
    file = {"directory": role, "credentials": "keys/localhost", "advertise": "localhost"}
    file |= {"bind": "127.0.0.1", "port": 0, "settings": {"replication": 1}, **fields}
    (folder / f"{role}.yaml").write_text(yaml.safe_dump(file))
    return folder / f"{role}.yaml"


def start(stack, folder, role, **fields):
    """Returns the daemon's URL, from its log."""
    log = folder / f"{role}.log"
    with open(log, "wb") as stderr:
        daemon = subprocess.Popen([DFS, role, write_file(folder, role, **fields)], stderr=stderr)
    stack.enter_context(daemon)
    stack.callback(daemon.terminate)
    return wait_until(lambda: re.search(r"listens at (\S+)", log.read_text()))[1]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    subprocess.run([DFS, "cluster", "credentials", folder / "keys", "localhost"], check=True)
    with ExitStack() as stack:
        url = start(stack, folder, "namenode")
        start(stack, folder, "datanode", namenode=url)
        yield folder / "keys", url


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("DFS_CA", "")  # `host_site` sets it
    Credentials(tmp_path / "keys").issue([["localhost"]])
    return tmp_path / "keys"


@pytest.fixture
def connect(secured, monkeypatch):
    keys, url = secured
    monkeypatch.setenv("DFS_CA", str(keys / "ca.pem"))
    return lambda url=url, **options: Client(url, (keys / "token").read_text(), **options)


def test_files_travel_over_tls(connect):
    client = connect()
    wait_until(lambda: client.status().datanodes)
    client.write("/a", b"tea" * 1_000_000)
    assert client.read("/a") == b"tea" * 1_000_000
    assert next(client.locate(["/a"])).blocks[0].datanodes[0].url.startswith("https://localhost:")


def test_webhdfs_travels_over_tls(secured, connect, monkeypatch):
    keys, _ = secured
    wait_until(lambda: connect().status().datanodes)
    variables = client_variables(connect())
    assert variables["HADOOP_FS"].startswith("swebhdfs://localhost:")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(keys / "ca.pem"))
    stock = hdfs.TokenClient(variables["WEBHDFS_URL"], variables["WEBHDFS_TOKEN"])
    stock.write("/web", iter([b"tea"] * 3))
    with stock.read("/web") as reader:
        assert reader.read() == b"teateatea"
    place = {"host": variables["WEBHDFS_HOST"], "port": int(variables["WEBHDFS_PORT"])}
    files = fsspec.filesystem("webhdfs", **place, token=variables["WEBHDFS_TOKEN"], use_https=True)
    assert files.cat("/web") == b"teateatea"


def test_a_client_trusts_only_the_clusters_authority(keys, connect, monkeypatch):
    monkeypatch.setenv("DFS_CA", str(keys / "ca.pem"))
    with pytest.raises(AccessError, match="not trusted"):
        connect().status()
    monkeypatch.delenv("DFS_CA")
    with pytest.raises(AccessError, match="Set DFS_CA"):
        connect().status()


def test_plain_http_is_not_served(secured, connect):
    with pytest.raises(DfsError):
        connect(secured[1].replace("https:", "http:"), timing=Timing(retry_s=0.01)).status()


def test_a_peer_that_never_shakes_hands_holds_up_nobody(secured, connect):
    with socket.create_connection(("127.0.0.1", urlsplit(secured[1]).port)):
        connect(timing=Timing(retry_s=0.01, connect_s=10)).mkdir("/unhindered")
    assert connect().stat("/unhindered").is_directory


def test_insecure_serves_plain_http_with_a_warning(tmp_path, keys):
    with ExitStack() as stack:
        url = start(stack, tmp_path, "namenode", insecure=True)
        assert url.startswith("http://")
        assert Client(url, (keys / "token").read_text()).stat("/").is_directory
    assert "in the clear" in (tmp_path / "namenode.log").read_text()


def test_a_backup_brings_back_a_namenode_whose_folder_is_lost(tmp_path, keys):
    def metadata(action):
        words = ["cluster", action, "--namenode", tmp_path / "namenode.yaml", tmp_path / "saved"]
        return subprocess.run([DFS, *words], capture_output=True, text=True)

    token = (keys / "token").read_text()
    with ExitStack() as stack:
        Client(start(stack, tmp_path, "namenode", insecure=True), token).mkdir("/kept")
        assert metadata("backup").returncode == 0
        assert "is in use" in metadata("restore").stderr
    shutil.rmtree(tmp_path / "namenode")
    assert metadata("restore").returncode == 0
    with ExitStack() as stack:
        client = Client(start(stack, tmp_path, "namenode", insecure=True), token)
        assert client.stat("/kept").is_directory


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"advertise": "elsewhere.test"}, "no good for elsewhere.test"),
        ({"credentials": "nowhere"}, "token is missing"),
        ({"namenode": "http://localhost:1"}, "https://"),
        ({"rock": "left"}, "rock"),
        ({"settings": {"tokenless_webhdfs": True}}, "only for a cluster on loopback"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, keys, fields, complaint):
    file = write_file(tmp_path, "datanode", **{"namenode": "https://localhost:1", **fields})
    with pytest.raises(DfsError, match=complaint):
        host_site(file, "datanode")


def test_the_deployment_page(tmp_path):
    run_page("docs/deployment.md", tmp_path)
    Credentials(tmp_path / "keys/node2.example.org").server_context("10.0.0.12")


def test_adding_a_host_keeps_the_token_and_the_authority(keys):
    Credentials(keys).issue([["second.test", "10.0.0.2"]])
    for name in ("token", "ca.pem"):
        assert (keys / "second.test" / name).read_text() == (keys / "localhost" / name).read_text()
    Credentials(keys / "second.test").server_context("10.0.0.2")
    assert not any(path.stat().st_mode & 0o077 for path in [keys, *keys.rglob("*")])
    with pytest.raises(InvalidError, match="not a host's name"):
        Credentials(keys).issue([["../up"]])
