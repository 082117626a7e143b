"""Stock clients, used as their own manuals say."""

import json
import random
import subprocess

import fsspec
import hdfs
import pandas
import pytest
import smart_open

from tests.support.docs import run_page

DATA = random.Random(0).randbytes(2_500_000)
AWKWARD_NAMES = ["a b", "a+b", "100%", "%2F%41", "a;b=c&d", "t=10:30", "é日本", "a?b#c"]


@pytest.fixture
def hdfs_cli(variables):
    return hdfs.TokenClient(variables["WEBHDFS_URL"], variables["WEBHDFS_TOKEN"])


@pytest.fixture
def filesystem(variables):
    host, port = variables["WEBHDFS_HOST"], int(variables["WEBHDFS_PORT"])
    return fsspec.filesystem("webhdfs", host=host, port=port, token=variables["WEBHDFS_TOKEN"])


def test_hdfscli_writes_appends_and_reads(hdfs_cli, client, folder):
    path = f"{folder}/new/file"
    hdfs_cli.write(path, DATA, blocksize=1 << 20, replication=2, permission="600")
    with hdfs_cli.write(path, append=True) as writer:
        writer.write(b"one")
        writer.write(b"two")
    assert client.read(path) == DATA + b"onetwo"
    with hdfs_cli.read(path, offset=1_000_000, length=100_000) as reader:
        assert reader.read() == DATA[1_000_000:1_100_000]
    status = hdfs_cli.status(path)
    assert (status["blockSize"], status["replication"], status["permission"]) == (1 << 20, 2, "600")
    with pytest.raises(hdfs.HdfsError, match="already exists"):
        hdfs_cli.write(path, DATA)
    hdfs_cli.write(path, iter([DATA, b"!"]), overwrite=True)
    assert client.read(path) == DATA + b"!"


def test_hdfscli_moves_whole_folders(hdfs_cli, folder, tmp_path):
    (tmp_path / "up/inner").mkdir(parents=True)
    (tmp_path / "up/inner/a").write_bytes(DATA)
    (tmp_path / "up/empty").touch()
    hdfs_cli.upload(f"{folder}/up", str(tmp_path / "up"))
    hdfs_cli.rename(f"{folder}/up", f"{folder}/moved")
    assert list(hdfs_cli.walk(f"{folder}/moved")) == [
        (f"{folder}/moved", ["inner"], ["empty"]),
        (f"{folder}/moved/inner", [], ["a"]),
    ]
    hdfs_cli.download(f"{folder}/moved", str(tmp_path / "down"))
    assert (tmp_path / "down/inner/a").read_bytes() == DATA
    assert (tmp_path / "down/empty").read_bytes() == b""
    assert hdfs_cli.content(folder)["length"] == len(DATA)
    assert hdfs_cli.delete(f"{folder}/moved", recursive=True)
    assert hdfs_cli.status(f"{folder}/moved", strict=False) is None


def test_hdfscli_keeps_awkward_names(hdfs_cli, client, folder):
    for name in AWKWARD_NAMES:
        hdfs_cli.write(f"{folder}/{name}", name.encode())
    stored = {each.path: client.read(each.path).decode() for each in client.listdir(folder)}
    # HdfsCLI itself unescapes a path before it sends it.
    assert stored[f"{folder}/a+b"] == "a+b"
    assert sorted(stored.values()) == sorted(AWKWARD_NAMES)


def test_fsspec_writes_in_chunks_and_reads_ranges(filesystem, client, folder):
    path = f"{folder}/a+b %41.bin"
    with filesystem.open(path, "wb", block_size=1 << 20) as file:
        for start in range(0, len(DATA), 600_000):
            file.write(DATA[start : start + 600_000])
    assert client.read(path) == filesystem.cat(path) == DATA
    assert filesystem.cat_file(path, 1_199_990, 1_200_010) == DATA[1_199_990:1_200_010]
    filesystem.cp_file(path, f"{folder}/copy")
    assert filesystem.ukey(path) == filesystem.ukey(f"{folder}/copy")
    filesystem.mv(path, f"{folder}/moved")
    assert filesystem.ls(folder) == [f"{folder}/copy", f"{folder}/moved"]
    filesystem.rm(folder, recursive=True)
    with pytest.raises(FileNotFoundError):
        filesystem.info(folder)


def test_pandas_round_trips_parquet_through_fsspec(variables, folder):
    url = f"{variables['HADOOP_FS']}{folder}/table.parquet"
    options = {"token": variables["WEBHDFS_TOKEN"]}
    table = pandas.DataFrame({"n": range(1000), "name": ["é"] * 1000})
    table.to_parquet(url, storage_options=options)
    assert pandas.read_parquet(url, storage_options=options).equals(table)


def test_smart_open_writes_in_parts_and_reads(variables, client, folder):
    url = f"{variables['HADOOP_FS']}{folder}/file?delegation={variables['WEBHDFS_TOKEN']}"
    with smart_open.open(url, "wb", transport_params={"min_part_size": 1 << 20}) as file:
        file.write(DATA[:2_000_000])
        file.write(DATA[2_000_000:])
    with smart_open.open(url, "rb") as file:
        assert file.read() == client.read(f"{folder}/file") == DATA


def test_curl_follows_redirects_with_files_and_pipes(variables, client, folder, tmp_path):
    def curl(name, op, *options, stdin=None):
        url = f"{variables['WEBHDFS_URL']}/webhdfs/v1{folder}/{name}?op={op}"
        url += f"&delegation={variables['WEBHDFS_TOKEN']}"
        # With a long wait for `100 Continue`, a server that forgot to send it would hang this.
        command = ["curl", "-sSL", "--noproxy", "*", "--expect100-timeout", "600", *options, url]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    (tmp_path / "data").write_bytes(DATA)
    curl("file", "CREATE", "-T", tmp_path / "data")
    curl("file", "APPEND", "-X", "POST", "--data-binary", "end")
    curl("piped", "CREATE", "-T", "-", stdin=DATA)
    assert curl("file", "OPEN") == DATA + b"end"
    assert client.read(f"{folder}/piped") == DATA
    refusal = json.loads(curl("file", "CREATE", "-T", tmp_path / "data"))
    assert refusal["RemoteException"]["exception"] == "FileAlreadyExistsException"


def test_the_manual(cluster, tmp_path, variables, monkeypatch):
    for name, value in variables.items():  # each block runs in a shell of its own
        monkeypatch.setenv(name, value)
    run_page("docs/webhdfs.md", tmp_path, cluster)
    cluster.client.delete("/greetings", recursive=True, trash=False)
