"""Users' text stays text, and pages fit their screen and stay small."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from mapreduce import JobError
from mapreduce.report.saved import render_report
from tests.support.dashboard import MARKUP, job_full_of_markup, large_history, runner_on

LONG_NAME = "n" * 200


@pytest.fixture(scope="module")
def jobs(cluster):
    """One that succeeded and one that failed."""
    cluster.client.write(f"/{LONG_NAME}/{MARKUP}", f"{MARKUP}\n".encode() * 9, block_size_bytes=16)
    cluster.client.write("/fails", b"fail\n")
    job, runner = job_full_of_markup(), runner_on(cluster)
    good = job.run(f"/{LONG_NAME}", f"/out {MARKUP}", runner=runner)
    bad = job.submit("/fails", "/never", runner=runner, max_attempts=1)
    with pytest.raises(JobError):
        bad.wait()
    return good, bad


def expect_as_text(page, selector, text):
    expect(page.locator(selector).first).to_contain_text(text)
    expect(page.locator("main img")).to_have_count(0)


def test_a_file_named_like_markup_stays_text_also_when_it_arrives_live(cluster, page, visit):
    cluster.client.mkdir("/arrivals")
    visit(cluster, "files?path=/arrivals")
    cluster.client.write(f"/arrivals/{MARKUP}", f"</pre>{MARKUP}".encode())
    expect_as_text(page, "#entries", MARKUP)
    page.get_by_role("link", name=MARKUP).click()
    expect_as_text(page, "#preview pre", f"</pre>{MARKUP}")
    expect_as_text(page, "h1", MARKUP)
    assert page.title() == f"/arrivals/{MARKUP} · minidoop"
    page.goto(f"{cluster.url}/ui/files?path={quote(MARKUP)}")
    expect_as_text(page, "#error", MARKUP)


def test_counters_keys_logs_and_tracebacks_stay_text(cluster, page, visit, jobs):
    good, bad = jobs
    visit(cluster, "jobs")
    expect_as_text(page, f"#{good.id}", f"named {MARKUP}")
    page.locator(f"#{good.id} a").click()
    expect_as_text(page, "#counters", f"counted {MARKUP}")
    expect_as_text(page, "#partitions", "<img src=x onerror=")
    page.goto(f"{cluster.url}/ui/jobs/{bad.id}")
    expect_as_text(page, "#failure pre", f"ValueError: raised {MARKUP}")
    bar = page.locator(".track .failed")
    assert MARKUP in bar.get_attribute("title")
    bar.click()
    expect_as_text(page, "h3 + pre", f"printed {MARKUP}")


def test_a_report_opens_from_disk_and_its_bars_lead_to_logs(page, jobs, tmp_path):
    _, bad = jobs
    path = tmp_path / "report.html"
    path.write_text(render_report(bad.history(), lambda attempt: bad.runner.log(bad.id, attempt)))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator("h3 + pre")).to_be_hidden()
    page.locator(".track .failed").click()
    expect(page.locator("h3 + pre")).to_be_visible()
    expect_as_text(page, "h3 + pre", f"printed {MARKUP}")
    assert requests == [path.as_uri()]


def test_every_page_fits_a_phone(cluster, page, visit, jobs):
    good, bad = jobs
    page.set_viewport_size({"width": 340, "height": 700})
    visit(cluster)
    for address in [
        "",
        "files",
        f"files?path=/{LONG_NAME}/{quote(MARKUP)}",
        "jobs",
        f"jobs/{good.id}",
        f"jobs/{bad.id}",
        f"jobs/{bad.id}/{bad.history().attempts[0].id}",
    ]:
        assert page.goto(f"{cluster.url}/ui/{address}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, address


def test_the_theme_follows_the_system_until_it_is_switched(cluster, page, visit):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    visit(cluster)
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.reload()
    page.locator("#theme").click()
    page.reload()
    assert not is_dark()


def test_a_folder_of_100_000_files_makes_a_small_page(cluster, page, visit):
    with cluster.client.upload() as upload:
        for number in range(100_000):
            upload.create(f"/many/{number:06}").close()
    visit(cluster, "files?path=/many")
    assert page.locator("*").count() < 1000
    field = page.get_by_label("Skip to names after")
    field.fill("099990")
    for _ in range(2):  # what was typed survives a refresh
        page.wait_for_event("response")
    field.press("Enter")
    expect(page.locator("#entries a")).to_have_text([f"0{n}" for n in range(99_991, 100_000)])


def test_a_job_of_5_000_tasks_makes_a_small_page(page, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(render_report(large_history(5_000), lambda _: ""))
    page.goto(path.as_uri())
    expect(page.locator(".track .failed")).to_be_visible()
    assert page.locator("*").count() < 10_000
