"""Pages follow the cluster without being reloaded."""

import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from dfs import Client, LocalCluster
from dfs.net.credentials import Credentials
from dfs.overview import CreateLink
from mapreduce import Job
from tests.cluster.test_foreground import start
from tests.support.dashboard import new_link, runner_on
from tests.support.waiting import wait_until

REPLICAS = ".grid :is(.is-good, .is-new)"


@pytest.fixture
def loads(page):
    loaded = []
    page.on("load", loaded.append)
    return loaded


def test_a_node_is_killed_and_the_grid_heals(page, visit, loads):
    # Repair waits, so that even a slow browser sees the file without its replicas.
    with LocalCluster(timing={"repair_delay_s": 8}) as cluster:
        cluster.client.write("/book", b"0123456789" * 8, block_size_bytes=10)
        blocks = next(cluster.client.locate(["/book"])).blocks
        held = sum(node.id == "dn2" for block in blocks for node in block.datanodes)
        assert held
        visit(cluster, "files?path=/book")
        expect(page.locator("#row-dn2 .is-good")).to_have_count(held)
        loads.clear()

        cluster.kill("dn2")
        expect(page.locator("#row-dn2")).to_contain_text("dead")
        expect(page.locator(REPLICAS)).to_have_count(24 - held)
        expect(page.locator(".grid .short")).to_have_text(["2/3"] * held)

        expect(page.locator(".grid .is-new")).to_have_count(held)
        expect(page.locator(".grid tfoot td")).to_have_text(["3"] * 8)
        expect(page.locator("#feed li")).to_contain_text(
            [f"Copied {held} ", "dn2 was declared dead"]
        )

        cluster.revive("dn2")
        expect(page.locator("#feed")).to_contain_text("no longer needed")
        expect(page.locator(REPLICAS)).to_have_count(24)
        assert not loads


def test_a_page_says_when_the_namenode_is_away_and_outlives_it(page, visit):
    with LocalCluster(datanodes=1) as cluster:
        visit(cluster)
        expect(page.locator("#offline")).to_be_hidden()
        cluster.pause("namenode")
        expect(page.locator("#offline")).to_be_visible()
        cluster.resume("namenode")
        expect(page.locator("#offline")).to_be_hidden()


def test_a_running_job_is_followed_to_its_end(cluster, page, visit, loads, tmp_path):
    def mapper(offset, line):
        while not (tmp_path / "go").exists():
            time.sleep(0.05)
        yield line, 1

    cluster.client.write("/waiting", b"line\n")
    visit(cluster)
    job = Job(mapper).submit("/waiting", "/waited", runner=runner_on(cluster))
    page.locator(".tasks a").click()
    expect(page.locator("h1")).to_contain_text("map task 0")
    page.locator("h1 a").click()
    expect(page.locator(".track .running")).to_have_count(1)
    page.wait_for_load_state()
    loads.clear()
    (tmp_path / "go").touch()
    expect(page.locator("h1")).to_contain_text("succeeded")
    expect(page.locator(".track .succeeded.critical")).to_have_count(len(job.status().stages))
    expect(page.locator("#flow")).to_contain_text("Output")
    expect(page.locator("main[data-live]")).to_have_count(0)
    assert not loads


def test_a_preview_is_read_once_for_each_version_of_a_file(cluster, page, visit):
    reads = []
    page.on("request", lambda request: "/preview" in request.url and reads.append(request))
    cluster.client.write("/changing", b"first")
    visit(cluster, "files?path=/changing")
    expect(page.locator("#preview pre")).to_have_text("first")
    for _ in range(3):
        page.wait_for_event("response", lambda response: "/ui/files" in response.url)
    cluster.client.write("/changing", b"second", "overwrite")
    expect(page.locator("#preview pre")).to_have_text("second")
    assert len(reads) == 2
    cluster.client.delete("/changing")
    expect(page.locator("h1")).to_have_text("Not found")


def test_a_link_signs_in_one_browser(cluster, browser, page):
    page.goto(f"{cluster.url}/ui/")
    expect(page.locator("h1")).to_have_text("Not signed in")
    link = new_link(cluster)
    page.goto(link)  # as if pasted into that tab
    expect(page.locator("#verdict")).to_be_visible()
    assert "code" not in page.url and page.evaluate("document.cookie") == ""
    with browser.new_context() as other:
        second = other.new_page()
        second.goto(link)
        expect(second.locator("main")).to_contain_text("This link was used")


def test_the_dashboard_works_over_https(page, tmp_path, monkeypatch):
    keys = Credentials(tmp_path / "keys")
    keys.issue([["localhost"]])
    with ExitStack() as stack:
        url = start(stack, tmp_path, "namenode")
        start(stack, tmp_path, "datanode", namenode=url)
        monkeypatch.setenv("DFS_CA", str(keys.authority_file))
        client = Client(url, keys.read_token())
        wait_until(lambda: client.status().datanodes)
        client.write("/secret", b"over TLS")

        page.goto(url + client.namenode.call(CreateLink()))
        expect(page.locator("#verdict")).to_contain_text("Healthy")
        page.get_by_role("link", name="Files").click()
        page.get_by_role("link", name="secret").click()
        expect(page.locator("#preview pre")).to_have_text("over TLS")
        assert url.startswith("https://") and page.context.cookies()[0]["secure"]
