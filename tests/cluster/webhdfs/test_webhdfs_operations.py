"""Replies and edge cases that clients rely on. tests/java checks the same against real HDFS."""

import pytest

from tests.support.webhdfs import failure

BAD_ARGUMENT = (400, "IllegalArgumentException")
NOT_FOUND = (404, "FileNotFoundException")
EXISTS = (403, "FileAlreadyExistsException")


@pytest.fixture
def tree(client, folder):
    with client.upload() as upload:
        for name in ("file", "other", "full/other"):
            upload.create(f"{folder}/{name}").write(b"0123456789")
    client.mkdir(f"{folder}/empty")
    return folder


def names(client, folder):
    return {each.path.removeprefix(f"{folder}/") for each in client.listdir(folder, recursive=True)}


def test_failures_have_the_status_and_name_that_hdfs_gives(web, client, tree):
    before = names(client, tree)
    for op, name, parameters, expected in [
        ("GETFILESTATUS", "absent", {}, NOT_FOUND),
        ("GETFILESTATUS", "file/below", {}, NOT_FOUND),
        ("LISTSTATUS", "absent", {}, NOT_FOUND),
        ("OPEN", "empty", {}, NOT_FOUND),
        ("OPEN", "file", {"offset": 10}, (403, "IOException")),
        ("OPEN", "file", {"offset": -1}, BAD_ARGUMENT),
        ("OPEN", "file", {"length": "9" * 5000}, BAD_ARGUMENT),
        ("APPEND", "absent", {}, NOT_FOUND),
        ("APPEND", "empty", {}, EXISTS),
        ("CREATE", "file", {}, EXISTS),
        ("CREATE", "empty", {"overwrite": True}, EXISTS),
        ("CREATE", "file/below", {}, (403, "ParentNotDirectoryException")),
        ("CREATE", "absent/new", {"createparent": False}, NOT_FOUND),
        ("CREATE", "new", {"replication": 0}, BAD_ARGUMENT),
        ("CREATE", "new", {"blocksize": 1 << 30}, BAD_ARGUMENT),
        ("CREATE", "new", {"overwrite": "yes"}, BAD_ARGUMENT),
        ("MKDIRS", "file", {}, EXISTS),
        ("MKDIRS", "file/below", {}, EXISTS),
        ("MKDIRS", "new", {"permission": "2777"}, BAD_ARGUMENT),
        ("MKDIRS", "new\nline", {}, BAD_ARGUMENT),
        ("MKDIRS", "n" * 256, {}, BAD_ARGUMENT),
        ("DELETE", "full", {}, (403, "PathIsNotEmptyDirectoryException")),
        ("RENAME", "file", {"destination": "relative"}, BAD_ARGUMENT),
        ("RENAME", "file", {"destination": "/a/../b"}, BAD_ARGUMENT),
        ("SETOWNER", "file", {}, BAD_ARGUMENT),
        ("SETOWNER", "file", {"owner": "\x1b[2J"}, BAD_ARGUMENT),
        ("SETTIMES", "absent", {"modificationtime": 1}, NOT_FOUND),
        ("TRUNCATE", "file", {"method": "POST"}, BAD_ARGUMENT),
        ("DELETE", "file", {"method": "GET"}, BAD_ARGUMENT),
    ]:
        assert failure(web.call(op, f"{tree}/{name}", **parameters)) == expected, (op, name)
    assert names(client, tree) == before


@pytest.mark.parametrize(
    ("source", "target", "answer", "appears"),
    [
        ("file", "new", True, {"new"}),
        ("file", "file", True, set()),
        ("file", "empty", True, {"empty/file"}),
        ("full", "empty", True, {"empty/full", "empty/full/other"}),
        ("file", "other", False, set()),
        ("other", "full", False, set()),
        ("absent", "new", False, set()),
        ("file", "absent/new", False, set()),
        ("full", "full", False, set()),
        ("full", "full/new", False, set()),
    ],
)
def test_rename_answers_true_or_false(web, client, tree, source, target, answer, appears):
    before = names(client, tree)
    assert web.json("RENAME", f"{tree}/{source}", destination=f"{tree}/{target}") is answer
    assert names(client, tree) - before == appears


def test_rename_overwrites_when_asked(web, client, tree):
    client.write(f"{tree}/new", b"new")
    reply = web.call("RENAME", f"{tree}/new", destination=f"{tree}/file", renameoptions="OVERWRITE")
    assert (reply.status_code, reply.content) == (200, b"")
    assert client.read(f"{tree}/file") == b"new"


def test_delete_answers_true_or_false(web, client, tree):
    assert web.json("DELETE", f"{tree}/absent") is False
    assert web.json("DELETE", f"{tree}/full", recursive=True) is True
    assert names(client, tree) == {"file", "other", "empty"}


def test_attributes_are_stored_and_shown(web, tree):
    path = f"{tree}/file"
    web.call("SETOWNER", path, owner="ann", group="staff")
    web.call("SETPERMISSION", path, permission="0")
    web.call("SETTIMES", path, modificationtime=5, accesstime=6)
    web.call("SETTIMES", path, modificationtime=-1, accesstime=7)
    assert web.json("SETREPLICATION", path, replication=2) is True
    assert web.json("SETREPLICATION", tree, replication=2) is False
    expected = {"owner": "ann", "group": "staff", "permission": "0", "replication": 2}
    expected |= {"modificationTime": 5, "accessTime": 7, "length": 10, "pathSuffix": ""}
    status = web.json("GETFILESTATUS", path)
    assert status | expected == status
    assert web.json("LISTSTATUS", path) == {"FileStatus": [status]}
    assert web.json("GETFILESTATUS", f"{tree}/")["childrenNum"] == 4
    assert web.call("OPEN", path).content == b"0123456789"


def test_long_listings_come_whole_or_in_pages(web, client, folder):
    expected = [f"{number:04}" for number in range(1003)]
    client.mkdir(*(f"{folder}/{name}" for name in expected))

    def listed(statuses):
        return [each["pathSuffix"] for each in statuses["FileStatus"]]

    assert listed(web.json("LISTSTATUS", folder)) == expected
    first = web.json("LISTSTATUS_BATCH", folder)
    last = web.json("LISTSTATUS_BATCH", folder, startafter="0999")
    assert (first["remainingEntries"], last["remainingEntries"]) == (3, 0)
    pages = [listed(page["partialListing"]["FileStatuses"]) for page in (first, last)]
    assert pages == [expected[:1000], expected[1000:]]


def test_ranges_select_bytes_and_blocks(web, client, folder):
    path = f"{folder}/file"
    client.write(path, b"0123456789", block_size_bytes=4)
    assert web.call("OPEN", path, offset=3, length=2).content == b"34"
    assert web.call("OPEN", path, offset=7, length=99).content == b"789"
    assert web.call("OPEN", path, offset=7, length=0).content == b""
    blocks = web.json("GETFILEBLOCKLOCATIONS", path, offset=4, length=5)["BlockLocation"]
    assert [(each["offset"], each["length"], len(each["names"])) for each in blocks] == [
        (4, 4, 3),
        (8, 2, 3),
    ]


def test_java_gets_json_without_a_content_type(web):
    assert web.ask("GETFILESTATUS", "/").headers["Content-Type"] == "application/json"
    web.session.headers["User-Agent"] = "Java/17.0.9"
    assert "Content-Type" not in web.ask("GETFILESTATUS", "/").headers


def test_noredirect_gives_the_url_in_the_body(web, tree):
    reply = web.session.get(web.json("OPEN", f"{tree}/file", noredirect=True))
    assert reply.content == b"0123456789"
    assert reply.headers["Content-Disposition"] == "attachment"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
