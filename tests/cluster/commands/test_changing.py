from tests.support.trees import read_files


def test_mkdir(dfs, client, tree):
    assert "No such file" in dfs("mkdir", f"{tree}/x/y", status=1).err
    assert dfs("mkdir", f"{tree}/d", status=1).err == f"mkdir: `{tree}/d': File exists\n"
    dfs("-mkdir", "-p", f"{tree}/x/y", f"{tree}/d")
    assert client.stat(f"{tree}/x/y").is_directory


def test_mv(dfs, client, tree):
    assert "File exists" in dfs("mv", f"{tree}/a.txt", f"{tree}/b.log", status=1).err
    assert "No such file" in dfs("mv", f"{tree}/a.txt", f"{tree}/x/y", status=1).err
    assert "subdirectory of itself" in dfs("mv", f"{tree}/d", f"{tree}/d/e", status=1).err
    assert "Not a directory" in dfs("mv", f"{tree}/*.*", f"{tree}/d/c.txt", status=1).err
    dfs("-mv", f"{tree}/*.*", f"{tree}/d")
    dfs("mv", f"{tree}/d", f"{tree}/moved")
    dfs("mv", "-f", f"{tree}/moved/b.log", f"{tree}/moved/a.txt")
    assert read_files(client, tree) == {"moved/a.txt": b"b\n", "moved/c.txt": b"c"}


def test_a_glob_moves_whole_or_not_at_all(dfs, client, tree):
    client.write(f"{tree}/d/b.log", b"in the way")
    before = read_files(client, tree)
    assert "d/b.log': File exists" in dfs("mv", f"{tree}/*.*", f"{tree}/d", status=1).err
    assert read_files(client, tree) == before
    dfs("mv", "-f", f"{tree}/*", f"{tree}/d")
    assert sorted(read_files(client, tree)) == ["d/a.txt", "d/b.log", "d/c.txt"]


def test_a_forced_mv_does_not_replace_what_it_just_moved(dfs, client, tree):
    client.write(f"{tree}/c.txt", b"top")
    dfs("mv", "-f", f"{tree}/**/c.txt", f"{tree}/d/e", status=1)
    assert {b"top", b"c"} <= set(read_files(client, tree).values())


def test_rm_and_restore(dfs, client, tree):
    before = read_files(client, tree)
    assert dfs("rm", f"{tree}/d", status=1).err == f"rm: `{tree}/d': Is a directory\n"
    assert "No such file" in dfs("rm", f"{tree}/none", status=1).err
    assert dfs("rm", "-f", f"{tree}/none").out == ""
    assert dfs("rm", "-r", f"{tree}/*").lines == [
        f"Deleted {tree}/{name}" for name in ("a.txt", "b.log", "d")
    ]
    assert f"{tree}/d/\n" in dfs("trash").out
    assert f"{tree}/a.txt" in [each["path"] for each in dfs("trash", "--json").json]
    assert dfs("restore", f"{tree}/d").out == f"Restored {tree}/d\n"
    dfs("restore", f"{tree}/*.*")
    assert read_files(client, tree) == before

    dfs("-rm", "-r", "-skipTrash", f"{tree}/d")
    assert "not in the trash" in dfs("restore", f"{tree}/d", status=1).err
    assert "root cannot be deleted" in dfs("rm", "-r", "/", status=1).err


def test_restore_under_another_name(dfs, client, tree):
    dfs("rm", f"{tree}/b.log")
    client.write(f"{tree}/b.log", b"new")
    assert "File exists" in dfs("restore", f"{tree}/b.log", status=1).err
    dfs("restore", f"{tree}/b.log", f"{tree}/old")
    assert client.read(f"{tree}/old") == b"b\n"


def test_expunge_empties_the_trash_only_when_told_to(dfs, tree):
    dfs("rm", f"{tree}/b.log")
    dfs("-expunge")
    assert f"{tree}/b.log" in dfs("trash").out
    dfs("-expunge", "-immediate")
    assert dfs("trash").out == ""


def test_rmdir(dfs, client, tree):
    assert "Directory is not empty" in dfs("rmdir", f"{tree}/d", status=1).err
    assert "Not a directory" in dfs("rmdir", f"{tree}/a.txt", status=1).err
    dfs("rmdir", f"{tree}/d/e")
    assert client.stat_many([f"{tree}/d/e"]) == [None]


def test_touch_never_truncates(dfs, client, tree):
    client.set_attributes(f"{tree}/b.log", modified_ms=5)
    dfs("touch", f"{tree}/b.log", f"{tree}/new")
    dfs("touch", "-c", f"{tree}/skipped")
    assert "Not a zero-length file" in dfs("-touchz", f"{tree}/b.log", status=1).err
    files = read_files(client, tree)
    assert (files["b.log"], files["new"], files.get("skipped")) == (b"b\n", b"", None)
    assert client.stat(f"{tree}/b.log").modified_ms > 5


def test_setrep_waits_for_the_replicas(dfs, tree):
    path = f"{tree}/d/c.txt"
    for replication in (4, 1):
        assert dfs("-setrep", "-w", replication, f"{tree}/d").lines == [
            f"Replication {replication} set: {path}",
            f"Waiting for {path} ... done",
        ]
        assert len(dfs("blocks", "--json", path).json[0]["datanodes"]) == replication
    assert "there are 4" in dfs("setrep", "-w", 5, path, status=1).err


def test_owners_and_permissions(dfs, tree):
    dfs("-chmod", "-R", "770", f"{tree}/d")
    dfs("chmod", "u-x,g=r,o+r", f"{tree}/d/c.txt")
    dfs("chmod", "-w", f"{tree}/b.log")
    dfs("-chown", "-R", "ann:staff", tree)
    dfs("-chgrp", "class", f"{tree}/d")
    shown = dfs("stat", "%a %u %g", f"{tree}/d", f"{tree}/d/c.txt", f"{tree}/b.log").lines
    assert shown == ["770 ann class", "644 ann staff", "444 ann staff"]
    dfs("chmod", "999", tree, status=255)
