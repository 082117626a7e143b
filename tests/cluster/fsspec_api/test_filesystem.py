import gc
import gzip
import io
import multiprocessing
import pickle
import random
import zipfile

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dfs import DfsFileSystem
from dfs.client import FileWriter
from dfs.net.link import Link
from dfs.transfer.cluster import split_url
from tests.support.trees import ODD_NAMES, read_files, read_tree, write_tree

OPENERS = {
    "binary": lambda fs, path: (fs.open(path, "wb"), b"new"),
    "text": lambda fs, path: (fs.open(path, "w"), "new"),
    "gzip": lambda fs, path: (fs.open(path, "wt", compression="gzip"), "new"),
    "wrapped": lambda fs, path: (io.TextIOWrapper(fs.open(path, "wb")), "new"),
    "url": lambda fs, path: (fsspec.open(f"dfs://{path}", "wb"), b"new"),
    "url text": lambda fs, path: (fsspec.open(f"dfs://{path}", "w"), "new"),
    "url gzip": lambda fs, path: (fsspec.open(f"dfs://{path}", "w", compression="gzip"), "new"),
}


@pytest.fixture
def fs(cluster):
    return fsspec.filesystem("dfs")


@pytest.fixture
def path(fs, folder):
    fs.pipe(f"{folder}/f", b"old")
    return f"{folder}/f"


@pytest.mark.parametrize("route", OPENERS)
def test_a_with_block_publishes_only_if_it_succeeds(fs, path, route):
    opener, data = OPENERS[route](fs, path)
    with pytest.raises(KeyError), opener as file:
        file.write(data)
        file.flush()
        raise KeyError
    assert fs.cat(path) == b"old"

    opener, data = OPENERS[route](fs, path)
    with opener as file:
        file.write(data)
    assert (gzip.decompress if "gzip" in route else bytes)(fs.cat(path)) == b"new"


@pytest.mark.parametrize("route", ["binary", "text", "gzip", "wrapped", "url text"])
def test_a_dropped_file_publishes_nothing(fs, path, route, caplog):
    opener, data = OPENERS[route](fs, path)
    opener.__enter__().write(data)
    del opener
    gc.collect()
    assert fs.cat(path) == b"old"
    assert "never closed" in caplog.text


def test_a_file_closed_while_handling_an_error_is_kept(fs, path):
    file = fs.open(path, "w")
    try:
        file.write("all")
        raise StopIteration
    except StopIteration:
        file.close()
    assert fs.cat(path) == b"all"

    class Reporter:
        def __enter__(self):
            pass

        def __exit__(self, *_):
            fs.write_text(path, "report")
            return True

    with Reporter():
        raise KeyError
    assert fs.cat(path) == b"report"


def test_append_and_exclusive_create(fs, folder, path):
    with fs.open(path, "a") as file:
        file.write("er")
    assert fs.cat(path) == b"older"
    first, second = fs.open(f"{folder}/x", "xb"), fs.open(f"{folder}/x", "xb")
    first.write(b"1")
    second.write(b"2")
    first.close()
    with pytest.raises(FileExistsError):
        second.close()
    assert fs.cat(f"{folder}/x") == b"1"
    with pytest.raises(ValueError, match="mode"):
        fs.open(path, "r+b")


def test_ranges_and_seeking(fs, path):
    data = random.Random(1).randbytes(1000)
    fs.pipe(path, data, block_size_bytes=300, replication=2)
    assert fs.info(path)["replication"] == 2
    for start, end in [(None, None), (290, 610), (-5, None), (None, -990), (7, 3), (900, 5000)]:
        assert fs.cat_file(path, start, end) == data[start:end]
    with fs.open(path) as file:
        file.seek(-401, io.SEEK_END)
        assert file.read(2) == data[599:601]
        assert pickle.loads(pickle.dumps(file)).read() == data[601:]


def test_a_transaction_publishes_everything_or_nothing(fs, client, folder, path):
    def write_two():
        fs.pipe(path, b"new")
        with fsspec.open(f"dfs://{folder}/g", "w") as file:
            file.write("g")
        assert read_files(client, folder) == {"f": b"old"}

    with pytest.raises(KeyError), fs.transaction:
        write_two()
        raise KeyError
    with pytest.raises(IsADirectoryError), fs.transaction:
        write_two()
        fs.pipe(folder, b"")
    with pytest.raises(ValueError, match="not closed"), fs.transaction:
        write_two()
        unclosed = fs.open(f"{folder}/h", "w")
        unclosed.write("half")
    with fs.transaction:
        write_two()
    assert read_files(client, folder) == {"f": b"new", "g": b"g"}


def test_mv_renames_and_copies_nothing(fs, client, folder, path):
    inode = fs.info(path)["ino"]
    fs.mv(path, f"{folder}/a/b/g")
    fs.mv(f"{folder}/a", f"{folder}/c", recursive=True)
    fs.mv(f"{folder}/c/b/*", folder)
    assert fs.info(f"{folder}/g")["ino"] == inode
    fs.pipe({f"{folder}/c/g": b"other", f"{folder}/h": b"h"})
    with pytest.raises(FileExistsError):
        fs.mv([f"{folder}/g", f"{folder}/c/g"], f"{folder}/c/b")
    fs.mv(f"{folder}/h", f"{folder}/g")
    assert read_files(client, folder) == {"g": b"h", "c/g": b"other"}


def test_a_mv_that_is_refused_moves_nothing(fs, folder):
    fs.pipe({f"{folder}/a": b"", f"{folder}/b": b"", f"{folder}/to/b/inner": b""})
    before = fs.find(folder)
    with pytest.raises(IsADirectoryError):
        fs.mv(f"{folder}/?", f"{folder}/to")
    assert fs.find(folder) == before


def test_a_block_size_may_have_a_suffix(fs, path):
    fs.pipe(path, b"data", block_size_bytes="1K")
    assert fs.info(path)["block_size"] == 1024


def test_odd_names_are_never_read_as_globs(fs, client, folder, tmp_path):
    contents = {name: name.encode() for name in ODD_NAMES}
    fs.put(str(write_tree(tmp_path / "in", contents)), f"{folder}/d", recursive=True)
    fs.get(f"{folder}/d", tmp_path / "out", recursive=True)
    assert read_tree(tmp_path / "out") == contents
    assert {name: fs.cat(f"dfs://{folder}/d/{name}") for name in ODD_NAMES} == contents
    fs.rm([f"{folder}/d/[1]", f"{folder}/d/*"])
    assert read_files(client, f"{folder}/d").keys() == contents.keys() - {"[1]", "*"}


def test_rm_goes_to_the_trash(fs, client, folder, path):
    with pytest.raises(OSError, match="not empty"):
        fs.rm(folder)
    with pytest.raises(FileNotFoundError):
        fs.rm([path, f"{folder}/none"])
    fs.rm(folder, recursive=True)
    assert not fs.exists(folder)
    client.restore(folder)
    assert fs.cat(path) == b"old"


def test_cat_reports_each_missing_file_as_asked(fs, folder, path):
    many = [f"{folder}/a", path]
    assert fs.cat(many, on_error="omit") == {path: b"old"}
    assert isinstance(fs.cat(many, on_error="return")[many[0]], FileNotFoundError)
    with pytest.raises(FileNotFoundError):
        fs.cat(many)
    mapper = fs.get_mapper(folder)
    assert (dict(mapper), mapper.get("a")) == ({"f": b"old"}, None)


def test_bulk_calls_share_requests(fs, folder, tmp_path, monkeypatch):
    requests, call = [], Link.call
    monkeypatch.setattr(Link, "call", lambda *a, **k: requests.append(a) or call(*a, **k))
    contents = {f"{folder}/a/{n}": b"%d" % n for n in range(200)}
    for step in (
        lambda: fs.pipe(contents),
        lambda: fs.cat(list(contents)) == contents or pytest.fail("wrong bytes"),
        lambda: fs.sizes(list(contents)),
        lambda: fs.get(f"{folder}/a/*", f"{tmp_path}/"),
        lambda: fs.put(str(tmp_path), f"{folder}/b", recursive=True),
        lambda: fs.copy(f"{folder}/b", f"{folder}/c", recursive=True),
        lambda: len(fs.find(folder)) == 600 or pytest.fail("wrong count"),
        lambda: fs.rm(list(contents)),
    ):
        requests.clear()
        step()
        assert 0 < len(requests) < 20


def test_callbacks_count_files_and_bytes(fs, folder, path, tmp_path):
    files, size = fsspec.Callback(), fsspec.Callback()
    fs.get(folder, str(tmp_path / "all"), recursive=True, callback=files)
    fs.get_file(path, tmp_path / "one", callback=size)
    assert (files.value, files.size, size.value, size.size) == (1, 1, 3, 3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_instance_survives_pickling_and_fork(fs, path):
    assert pickle.loads(pickle.dumps(fs)).cat(path) == b"old"
    child = multiprocessing.get_context("fork").Process(target=fs.pipe, args=(path, b"forked"))
    child.start()
    child.join()
    assert fs.cat(path) == b"forked"


def test_a_url_may_name_the_cluster(cluster, path, tmp_path, monkeypatch):
    monkeypatch.setenv("DFS_HOME", str(tmp_path))
    with fsspec.open(cluster.url.replace("http", "dfs") + path, token=cluster.token) as file:
        assert file.read() == b"old"
    assert split_url("dfs://books/a") == (None, "books/a")
    assert split_url("dfs://master.example:9870/a") == ("https://master.example:9870", "/a")


@pytest.mark.parametrize(
    "method", ["exists", "isfile", "isdir", "ls", "find", "glob", "walk", "du", "cat", "rm"]
)
def test_a_stopped_cluster_is_not_an_empty_one(fs, tmp_path, monkeypatch, method):
    monkeypatch.setenv("DFS_HOME", str(tmp_path))
    stopped = DfsFileSystem()
    assert stopped is not fs
    with pytest.raises(ConnectionError, match="dfs cluster start"):
        list(getattr(stopped, method)("/*" if method == "glob" else "/"))
    with pytest.raises(ConnectionError):
        stopped.find("/", maxdepth=1)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.csv.zip", "t.parquet"])
def test_pandas_round_trips(cluster, folder, name):
    frame, url = pd.DataFrame({"n": [1, 2], "s": ["ü", "a,\nb"]}), f"dfs://{folder}/new/{name}"
    kind = "parquet" if "parquet" in name else "csv"
    getattr(frame, f"to_{kind}")(url, index=False)
    pd.testing.assert_frame_equal(getattr(pd, f"read_{kind}")(url), frame)


def test_partitioned_parquet_round_trips(fs, folder):
    table = pa.table({"n": range(300), "key": ["a b", "c:d", "ü"] * 100})
    pq.write_to_dataset(table, f"{folder}/t", partition_cols=["key"], filesystem=fs)
    assert len(fs.ls(f"{folder}/t")) == 3
    assert pq.read_table(f"{folder}/t", filesystem=fs).sort_by("n").to_pydict() == table.to_pydict()
    table.to_pandas().to_parquet(f"dfs://{folder}/p", partition_cols=["key"])
    found = pd.read_parquet(f"dfs://{folder}/p", filters=[("key", "=", "c:d")])
    assert list(found["n"]) == list(range(1, 300, 3))


def test_a_file_can_wait_for_its_commit(fs, path):
    with fs.open(path, "wb", autocommit=False) as file:
        file.write(b"new")
    assert fs.cat(path) == b"old"
    file.commit()
    assert fs.cat(path) == b"new"


def test_closing_after_a_failed_write_publishes_nothing(fs, path, monkeypatch):
    file = fs.open(path, "wb")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FileWriter, "write", lambda *_: 1 / 0)
        file.write(bytes(1 << 20))
    with pytest.raises(ValueError, match="writing failed"):
        file.close()
    assert fs.cat(path) == b"old"


def test_urls_chain(fs, path):
    with fs.open(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("inner", "zipped")
    for chain in ("", "simplecache::", "filecache::"):
        with fsspec.open(f"zip://inner::{chain}dfs://{path}") as file:
            assert file.read() == b"zipped"
