import os
import random
import signal
import subprocess
import sys
import threading
import zipfile

import fsspec
import pytest

from dfs.cli.files import progress
from dfs.client import FileReader
from dfs.transfer import cluster as cluster_store
from tests.support.trees import ODD_NAMES, read_files, read_tree, write_tree

COMMAND = [sys.executable, "-m", "dfs.cli"]
DATA = random.Random(1).randbytes(2_500_000)


def test_a_file_round_trips_with_its_layout(dfs, client, folder, tmp_path):
    (tmp_path / "in").write_bytes(DATA)
    put = dfs("put", "--replication", 2, "--block-size", "1M", "in", f"{folder}/new/parent/f")
    assert (put.out, put.err) == ("", "")
    blocks = dfs("blocks", "--json", f"{folder}/new/parent/f").json
    assert [(b["offset"], b["size"], len(b["datanodes"])) for b in blocks] == [
        (0, 1 << 20, 2),
        (1 << 20, 1 << 20, 2),
        (2 << 20, len(DATA) - (2 << 20), 2),
    ]
    dfs("get", f"{folder}/new/parent/f")
    assert read_tree(tmp_path) == {"in": DATA, "f": DATA}


def test_a_folder_of_odd_names_round_trips(dfs, folder, tmp_path):
    contents = {name: name.encode() for name in ODD_NAMES} | {"x/y/empty": b"", "x/void": None}
    write_tree(tmp_path / "in", contents)
    dfs("-copyFromLocal", "in", folder)
    dfs("-cp", f"{folder}/in", f"{folder}/copy")
    dfs("-copyToLocal", f"{folder}/copy", "out")
    assert read_tree(tmp_path / "out") == contents
    for name in ODD_NAMES:
        assert dfs("cat", f"{folder}/in/{name}").out == name


def test_a_folder_is_published_in_several_steps(dfs, client, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_store, "PUBLISH_FILES", 3)
    contents = {f"f{n}": b"%d" % n for n in range(7)}
    write_tree(tmp_path, contents)
    dfs("put", ".", folder)
    assert read_files(client, folder) == contents


def test_nothing_is_overwritten_without_force(dfs, client, tree, tmp_path):
    write_tree(tmp_path, {"a.txt": b"local", "other": b"o"})
    failed = dfs("-put", "a.txt", "missing", "other", tree, status=1)
    assert failed.err.splitlines() == [
        "put: `missing': No such file or directory",
        f"put: `{tree}/a.txt': File exists",
    ]
    assert client.read(f"{tree}/other") == b"o"
    assert dfs("get", f"{tree}/b.log", "a.txt", status=1).err == "get: `a.txt': File exists\n"
    assert "File exists" in dfs("cp", f"{tree}/b.log", f"{tree}/a.txt", status=1).err
    assert (tmp_path / "a.txt").read_bytes() == b"local"
    assert client.read(f"{tree}/a.txt") == b"a" * 3893

    (tmp_path / "a.txt").chmod(0o600)
    dfs("put", "-f", "a.txt", tree)
    dfs("get", "-f", f"{tree}/b.log", "a.txt")
    assert client.read(f"{tree}/a.txt") == b"local"
    assert (tmp_path / "a.txt").read_bytes() == b"b\n"
    assert (tmp_path / "a.txt").stat().st_mode & 0o777 == 0o600


def test_two_sources_never_share_a_name(dfs, client, folder, tmp_path):
    write_tree(tmp_path, {"x/f": b"1", "y/f": b"2"})
    assert "File exists" in dfs("put", "-f", "*/f", f"{folder}/to", status=1).err
    assert read_files(client, folder) == {"to/f": b"1"}


def test_a_final_slash_means_a_folder(dfs, client, tree, tmp_path):
    write_tree(tmp_path, {"f": b"1"})
    dfs("put", "f", f"{tree}/new/")
    assert client.read(f"{tree}/new/f") == b"1"
    assert "Not a directory" in dfs("put", "-f", "f", f"{tree}/a.txt/", status=1).err
    dfs("get", f"{tree}/b.log", "new/")
    assert (tmp_path / "new/b.log").read_bytes() == b"b\n"


def test_stdin_and_stdout(dfs, folder):
    dfs("put", "-", f"{folder}/f", stdin=DATA)
    dfs("-appendToFile", "-", f"{folder}/f", stdin=b"end")
    assert dfs("get", f"{folder}/f", "-").data == DATA + b"end"
    assert "stdin has no name" in dfs("put", "-", folder, status=1).err


def test_a_named_pipe_is_written_and_kept(dfs, tree, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    dfs("get", f"{tree}/*.{{log,txt}}", "pipe")
    reader.join(60)
    assert received == [b"a" * 3893 + b"b\n"]
    assert pipe.is_fifo()


def test_append_adds_everything_or_nothing(dfs, client, tree, tmp_path):
    write_tree(tmp_path, {"1": b"x", "2": b"y"})
    dfs("append", "1", "missing", f"{tree}/b.log", status=1)
    dfs("append", "1", "2", f"{tree}/b.log")
    assert client.read(f"{tree}/b.log") == b"b\nxy"


def test_getmerge_joins_files_by_name(dfs, client, tree, tmp_path):
    client.write(f"{tree}/_SUCCESS", b"")
    dfs("getmerge", tree, "all")
    assert (tmp_path / "all").read_bytes() == b"a" * 3893 + b"b\n"
    assert "File exists" in dfs("getmerge", tree, "all", status=1).err
    merged = dfs("-getmerge", "-nl", "-skip-empty-file", tree, "-").data
    assert merged == b"a" * 3893 + b"\nb\n\n"


def test_any_fsspec_url_is_the_other_side(dfs, client, cluster, tree, tmp_path):
    dfs("get", tree, f"memory://{tree}")
    assert fsspec.filesystem("memory").cat(f"{tree}/d/c.txt") == b"c"
    assert "File exists" in dfs("get", f"{tree}/b.log", f"memory://{tree}", status=1).err
    dfs("put", f"memory://{tree}/*.txt", f"memory://{tree}/d", f"{tree}/back")
    assert read_files(client, f"{tree}/back") == {"a.txt": b"a" * 3893, "d/c.txt": b"c"}

    with zipfile.ZipFile(tmp_path / "z.zip", "w") as archive:
        archive.writestr("in/z", "zipped")
    dfs("put", f"zip://in::file://{tmp_path}/z.zip", f"dfs://{tree}/unzipped")
    address = cluster.url.replace("http", "dfs")
    dfs("cp", f"{address}{tree}/unzipped/z", f"file://{tmp_path}/z")
    assert (tmp_path / "z").read_text() == "zipped"
    assert "Protocol not known" in dfs("put", "nothing://a", tree, status=1).err


def test_a_download_stays_inside_its_target(dfs, tree, tmp_path):
    name = tree.lstrip("/")
    write_tree(tmp_path, {"elsewhere": None, f"out/{name}": None})
    (tmp_path / "out" / name / "d").symlink_to(tmp_path / "elsewhere")
    assert "through a link" in dfs("get", "-f", tree, "out", status=1).err
    assert read_tree(tmp_path / "elsewhere") == {}
    (tmp_path / "named").symlink_to(tmp_path / "elsewhere")
    dfs("get", f"{tree}/b.log", "named")
    assert read_tree(tmp_path / "elsewhere") == {"b.log": b"b\n"}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda top: (top / "new\nline").touch(), "control characters"),
        (lambda top: (top / "loop").symlink_to(top), "leads back"),
        (lambda top: (top / "broken").symlink_to("nowhere"), "No such file"),
        (lambda top: os.mkfifo(top / "pipe"), "only regular files"),
    ],
)
def test_a_folder_that_cannot_be_copied_is_refused_whole(
    dfs, client, folder, tmp_path, make, cause
):
    make(write_tree(tmp_path / "in", {"a": b"1"}))
    assert cause in dfs("put", "in", folder, status=1).err
    assert list(client.listdir(folder)) == []


@pytest.mark.parametrize("target", ["out", "memory://interrupted/out"])
def test_an_interrupted_get_leaves_nothing(dfs, client, folder, tmp_path, monkeypatch, target):
    def pieces(*_):
        yield b"some"
        raise KeyboardInterrupt

    client.write(f"{folder}/f", DATA)
    monkeypatch.setattr(FileReader, "pieces", pieces)
    assert dfs("get", f"{folder}/f", target, status=130).err.strip() == ""
    assert read_tree(tmp_path) == {}
    assert not fsspec.filesystem("memory").exists("/interrupted/out")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_put_is_quiet_and_leaves_the_old_file(client, tree, number):
    with subprocess.Popen(
        [*COMMAND, "put", "-f", "--block-size", "1M", "-", f"{tree}/b.log"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as put:
        put.stdin.write(DATA)  # returns once the command is reading
        put.stdin.flush()
        put.send_signal(number)
        assert (put.communicate()[1].strip(), put.returncode) == (b"", 128 + number)
    assert client.read(f"{tree}/b.log") == b"b\n"


def test_a_closed_pipe_is_quiet(client, folder):
    client.write(f"{folder}/f", DATA)
    command = [*COMMAND, "cat", f"{folder}/f"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        assert cat.stdout.read(10) == DATA[:10]
        cat.stdout.close()
        assert (cat.stderr.read(), cat.wait()) == (b"", 141)


def test_a_long_transfer_shows_its_rate_on_a_terminal(dfs, folder, tmp_path, monkeypatch):
    (tmp_path / "f").write_bytes(DATA)
    monkeypatch.setattr(progress, "QUIET_S", -1)
    monkeypatch.setenv("TERM", "xterm")
    assert dfs("put", "f", folder).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    drawn = dfs("put", "-f", "f", folder).err
    assert "2.4/2.4 MiB" in drawn
    assert "B/s" in drawn
