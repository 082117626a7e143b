"""What the pages and the metrics say about a real cluster."""

import html
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from namenode.dashboard.grid import BLOCKS_PER_PAGE
from namenode.dashboard.pages import ROWS_PER_PAGE
from namenode.dashboard.preview import PREVIEW_BYTES
from tests.support.dashboard import MARKUP, job_full_of_markup, runner_on, words
from tests.support.waiting import wait_until


@pytest.fixture
def get(cluster, viewer):
    def get(page, **query):
        reply = viewer.get(f"{cluster.url}/ui/{page}", params=query or None)
        assert reply.status_code == 200, words(reply.text)
        return reply.text

    return get


def follow_pages(get, page):
    while True:
        yield page
        if not (link := re.search(r'href="/ui/([^"]*)" rel="next"', page)):
            return
        page = get(html.unescape(link[1]))


def test_a_large_folder_is_paged_and_every_name_is_reached(client, folder, get):
    names = sorted([f"{n:03} a&b+c%20#?ü" for n in range(2 * ROWS_PER_PAGE)])
    client.mkdir(*(f"{folder}/{name}" for name in names))
    pages = follow_pages(get, get("files", path=folder))
    listed = [re.findall(r'class="folder"[^>]*>(.*)/</a>', page) for page in pages]
    assert list(map(len, listed)) == [ROWS_PER_PAGE, ROWS_PER_PAGE]
    assert [html.unescape(name) for page in listed for name in page] == names


def test_the_grid_shows_where_each_block_is(client, folder, get):
    path = f"{folder}/file"
    client.write(path, b"x" * (BLOCKS_PER_PAGE + 2), block_size_bytes=1, replication=2)
    shown = set()
    for page in follow_pages(get, get("files", path=path)):
        assert page.count('scope="col"') <= BLOCKS_PER_PAGE
        for node, row in re.findall(r'<tr id="row-(\w+)"(.*?)</tr>', page, re.DOTALL):
            shown |= {(int(n), node) for n in re.findall(r"is-(?:good|new)[^>]*>\+?(\d+)", row)}
    blocks = next(client.locate([path])).blocks
    assert shown == {(n, node.id) for n, block in enumerate(blocks) for node in block.datanodes}


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"", ""),
        (b"\n\nthird", "\n\nthird"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb\n"),
        (b"caf\xe9 \x1b[2J", r"caf\xe9 \x1b[2J"),
        (b"\0\1\xff", "0000  00 01 ff"),
        (MARKUP.encode(), MARKUP),
        (b"a" + "é".encode() * PREVIEW_BYTES, "a" + "é" * (PREVIEW_BYTES // 2 - 1)),
    ],
    ids=["empty", "blank lines", "Windows", "not UTF-8", "binary", "markup", "cut in a character"],
)
def test_a_preview_is_the_start_of_the_file_as_text(client, folder, get, data, shown):
    client.write(f"{folder}/file", data, block_size_bytes=3000)
    page = get("preview", path=f"{folder}/file")
    assert html.unescape(re.search(r"<pre[^>]*>\n([^<]*)</pre>", page)[1]) == shown


def test_users_text_is_escaped_on_every_page(cluster, client, folder, get):
    path = f"{folder}/{MARKUP}\u202e"
    client.write(path, b"fine\n")
    job = job_full_of_markup().run(path, f"{folder}/out{MARKUP}", runner=runner_on(cluster))
    attempt = job.history().attempts[0].id
    for page, text in [
        (get("files", path=folder), rf"{MARKUP}\u202e"),
        (get("files", path=path), rf"{MARKUP}\u202e"),
        (get("jobs"), f"named {MARKUP}"),
        (get(f"jobs/{job.id}"), f"counted {MARKUP}"),
        (get(f"jobs/{job.id}/{attempt}"), f"printed {MARKUP}"),
    ]:
        assert "<img src=x" not in page and "\u202e" not in page
        assert text in html.unescape(page)


@pytest.mark.parametrize(
    ("page", "status", "message"),
    [
        ("files?path=/absent", 404, "No such file"),
        ("files?path=/a/../b", 400, "not allowed"),
        ("preview?path=/", 409, "Is a directory"),
        ("jobs?start=-1", 400, "whole number"),
        ("jobs?start=" + "9" * 30, 400, "whole number"),
        ("jobs/job-00000000", 404, "no job"),
        ("jobs/..%00/x", 404, "no job"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(cluster, viewer, page, status, message):
    reply = viewer.get(f"{cluster.url}/ui/{page}")
    assert reply.status_code == status
    assert message in words(reply.text) and reply.text.startswith("<!doctype html>")


def test_pages_and_metrics_follow_corruption_and_a_death(make_cluster, stranger):
    cluster = make_cluster(datanodes=2, racks={"dn1": "left", "dn2": "right"})
    stranger.headers["Authorization"] = f"Bearer {cluster.token}"

    def says(page, text):
        return text in words(stranger.get(f"{cluster.url}/ui/{page}").text)

    def metrics():
        families = text_string_to_metric_families(stranger.get(f"{cluster.url}/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {" ".join([each.name, *each.labels.values()]): each.value for each in samples}

    cluster.client.write("/file", b"abc", block_size_bytes=1)
    assert says("", "Healthy") and says("", "Rack left dn1") and says("", "Rack right dn2")
    assert metrics()["minidoop_blocks"] == metrics()["minidoop_datanode_replicas dn2"] == 3

    cluster.corrupt("/file", block=1, datanode="dn1")
    wait_until(lambda: says("preview?path=/file", "abc") and says("", "Copied 1 replica to dn1"))
    assert says("", "Found 1 replica corrupt on dn1")

    cluster.kill("dn2")
    wait_until(lambda: says("", "3 blocks short of replicas"))
    assert says("", "dn2 was declared dead") and says("files?path=/file", "1/2 1/2 1/2")
    expected = {
        "minidoop_under_replicated_blocks": 3,
        "minidoop_missing_blocks": 0,
        "minidoop_datanodes live": 1,
        "minidoop_datanode_up dn1": 1,
        "minidoop_datanode_up dn2": 0,
        "minidoop_events_total dead": 1,
        "minidoop_events_total corrupt": 1,
        "minidoop_events_total repaired": 1,
        "minidoop_jobs running": 0,
    }
    assert expected.items() <= metrics().items()

    cluster.kill("dn1")
    wait_until(lambda: says("", "3 blocks missing"))
    assert says("preview?path=/file", "no live DataNode holds a good replica")
