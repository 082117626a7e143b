import gzip
import os
import re
import subprocess
import sys

import click.shell_completion
import pytest

from dfs.cli import COMMANDS, cli
from dfs.cli import cluster as cluster_commands


@pytest.fixture
def names(dfs, tree):
    """The paths that a command prints, from the top of the tree."""
    return lambda *args: [line.removeprefix(f"{tree}/") for line in dfs(*args).lines]


def test_ls_has_hadoops_format(dfs, client, tree):
    client.set_attributes(f"{tree}/d/c.txt", f"{tree}/d/e", owner="root")
    when = r"\d{4}-\d\d-\d\d \d\d:\d\d"
    assert re.sub(when, "WHEN", dfs("-ls", f"{tree}/d").out).splitlines() == [
        "Found 2 items",
        f"-rw-r--r--   3 root supergroup          1 WHEN {tree}/d/c.txt",
        f"drwxr-xr-x   - root supergroup          0 WHEN {tree}/d/e",
    ]
    assert dfs("ls", f"{tree}/d/e").out == ""
    assert "Found" not in dfs("ls", "-R", tree).out
    assert re.fullmatch(
        rf"-rw.* 3\.8 K {when} {tree}/a.txt\n", dfs("ls", "-h", f"{tree}/a.txt").out
    )


def test_ls_orders_and_recurses(dfs, client, tree, names):
    assert names("-lsr", "-C", tree) == ["a.txt", "b.log", "d", "d/c.txt", "d/e"]
    assert names("ls", "-C", "-S", "-r", tree) == ["d", "b.log", "a.txt"]
    client.set_attributes(f"{tree}/b.log", modified_ms=2**42)
    assert names("ls", "-Ct", tree)[0] == "b.log"
    assert names("ls", "-Cd", f"{tree}/d") == ["d"]
    listed = [(each["type"], each["size"]) for each in dfs("ls", "--json", tree).json]
    assert listed == [("file", 3893), ("file", 2), ("directory", 0)]


def test_a_missing_path_does_not_stop_the_others(dfs, tree):
    result = dfs("cat", f"{tree}/none", f"{tree}/d", f"{tree}/b.log", status=1)
    assert result.out == "b\n"
    assert result.err.splitlines() == [
        f"cat: `{tree}/none': No such file or directory",
        f"cat: `{tree}/d': Is a directory",
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.txt", ["a.txt"]),
        ("?.*", ["a.txt", "b.log"]),
        ("[^a]*", ["b.log", "d"]),
        ("{a.txt,d/{c*,e},none}", ["a.txt", "d/c.txt", "d/e"]),
        ("*/c.txt", ["d/c.txt"]),
        ("*/", ["d"]),
        ("**/*.txt", ["a.txt", "d/c.txt"]),
    ],
)
def test_globs(tree, names, pattern, expected):
    assert names("ls", "-Cd", f"{tree}/{pattern}") == expected


def test_a_name_that_exists_is_not_a_glob(client, tree, names):
    client.write(f"{tree}/[d]/own", b"")
    assert names("ls", "-Cd", f"{tree}/[d]") == ["[d]"]
    assert names("ls", "-Cd", f"{tree}/[d]/*") == ["[d]/own"]


def test_names_cannot_drive_the_terminal(dfs, client, folder):
    client.write(f"{folder}/a\u202eb", b"")
    assert dfs("ls", "-C", folder).out == f"{folder}/a\\u202eb\n"
    listed = dfs("ls", "--json", folder)
    assert listed.out.isascii()
    assert listed.json[0]["path"] == f"{folder}/a\u202eb"


def test_find(dfs, tree, names):
    assert names("-find", tree, "-name", "*.txt", "-print") == ["a.txt", "d/c.txt"]
    assert names("find", tree, "-iname", "B.*") == ["b.log"]
    assert dfs("find", tree, "-type", "d", "-print0").out == f"{tree}\0{tree}/d\0{tree}/d/e\0"


def test_sizes(dfs, tree):
    assert dfs("-du", tree).lines == [
        f"3893  11679  {tree}/a.txt",
        f"2     6      {tree}/b.log",
        f"1     3      {tree}/d",
    ]
    assert dfs("du", "-s", "-h", tree).out == f"3.8 K  11.4 K  {tree}\n"
    assert dfs("-count", tree).out == f"           3            3               3896 {tree}\n"
    assert dfs("count", "--json", tree).json[0]["stored"] == 3 * 3896
    header, row = (line.split() for line in dfs("-df").lines)
    assert header == ["Filesystem", "Size", "Used", "Available", "Use%"]
    assert int(row[1]) == int(row[2]) + int(row[3]) > 0


def test_stat(dfs, client, tree):
    client.set_attributes(f"{tree}/a.txt", modified_ms=86_400_000, owner="ann")
    assert dfs("-stat", f"{tree}/a.txt").out == "1970-01-02 00:00:00\n"
    shown = dfs("stat", "%n %b %o %r %F %u %g %a %A %Y 5%%", f"{tree}/a.txt").out
    assert shown == "a.txt 3893 67108864 3 regular file ann supergroup 644 rw-r--r-- 86400000 5%\n"


def test_test_answers_with_its_status(dfs, tree):
    for name, true in {"a.txt": "efs", "d": "edz", "none": ""}.items():
        for flag in "edfsz":
            result = dfs("-test", f"-{flag}", f"{tree}/{name}", status=int(flag not in true))
            assert (result.out, result.err) == ("", "")


@pytest.mark.parametrize(
    "data", [b"", b"\n", b"a\n\nb", b"".join([b"x" * 200_000 + b"\n"] * 4)], ids=len
)
def test_head_and_tail(dfs, client, folder, data):
    client.write(path := f"{folder}/f", data)
    assert dfs("head", path).data == data[:1024]
    assert dfs("tail", path).data == data[-1024:]
    assert dfs("tail", "-c", 2, path).data == data[-2:]
    lines = data.splitlines(keepends=True)
    for count in range(6):
        assert dfs("head", "-n", count, path).data == b"".join(lines[:count])
        assert dfs("tail", "-n", count, path).data == b"".join(lines[-count:] if count else [])


def test_text_decompresses(dfs, client, tree):
    client.write(f"{tree}/b.gz", gzip.compress(b"one") + gzip.compress(b"two"))
    client.write(f"{tree}/b.bz2", b"not bzip2")
    result = dfs("-text", f"{tree}/b.*", status=1)
    assert result.out == "onetwob\n"
    assert f"{tree}/b.bz2: cannot decompress" in result.err


def test_fsck_shows_where_blocks_are(dfs, tree):
    (block,) = dfs("blocks", "--json", f"{tree}/b.log").json
    shown = dfs("fsck", f"{tree}/b.log", "-files", "-blocks", "-locations").lines[0]
    assert shown.endswith(f"3 of 3 replicas are good ({' '.join(block['datanodes'])})")


def test_a_name_outside_the_locale_is_escaped(client, folder):
    client.write(f"{folder}/ü", b"")
    command = [sys.executable, "-m", "dfs.cli", "ls", "-C", folder]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert shown.decode() == f"{folder}/\\xfc\n"


def test_checksum_is_the_crc32c_of_the_bytes(dfs, client, folder):
    client.write(f"{folder}/f", b"123456789", block_size_bytes=4)
    assert dfs("checksum", f"{folder}/f").out == f"{folder}/f\tCOMPOSITE-CRC32C\te3069283\n"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("", "cannot be empty"),
        ("/a/../b", "`..` are not allowed"),
        ("/" + "n" * 256, "255 bytes"),
        ("/a" * 129, "128 levels"),
        ("/a\x1b[2J", "control characters"),
        ("/\udcff", "UTF-8"),
        ("/" + "{a,b}" * 20, "alternatives"),
        ("s3://bucket/a", "must be a path in the DFS"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_bad_paths_are_refused_in_one_line(dfs, cluster, path, cause):
    (line,) = dfs("ls", path, status=1).err.splitlines()
    assert cause in line
    assert line.isprintable()


@pytest.mark.parametrize(
    "args", ["-nothing", "put", "ls -Z", "test /", "setrep 0 /", "put --block-size 1G a /b"]
)
def test_bad_usage_exits_with_255(dfs, cluster, args):
    assert "--help" in dfs(*args.split(), status=255).err


def test_every_command_has_help(dfs):
    assert dfs("-help", "ls").out == dfs("ls", "--help").out
    for group, commands in (([], COMMANDS), (["cluster"], cluster_commands.COMMANDS)):
        for name in commands:
            assert dfs(*group, name, "--help").out.startswith(
                f"Usage: dfs {' '.join([*group, name])}"
            )


def test_the_shell_completes_paths_and_daemons(tree):
    def complete(*words):
        shell = click.shell_completion.BashComplete(cli, {}, "dfs", "_DFS_COMPLETE")
        return [item.value for item in shell.get_completions(list(words[:-1]), words[-1])]

    assert complete("ls", f"{tree}/") == [f"{tree}/a.txt", f"{tree}/b.log", f"{tree}/d/"]
    assert complete("cat", f"{tree}/d/c") == [f"{tree}/d/c.txt"]
    assert complete("ls", f"{tree}/d") == [f"{tree}/d/"]
    assert complete("ls", "/none/") == []
    assert complete("cluster", "kill", "n") == ["namenode"]


def test_ls_imports_no_heavy_library(cluster):
    command = [sys.executable, "-X", "importtime", "-m", "dfs.cli", "ls", "-d", "/"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in imported
    assert not imported & {"flask", "fsspec", "numpy", "psutil", "pyarrow", "rich", "yaml"}
