"""A real Chromium, found on PATH. Any script error or policy violation fails the test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from dfs import LocalCluster
from tests.support.dashboard import new_link

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    assert program, "These tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    # The browser has not been given a test cluster's authority.
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, complaints = context.new_page(), []
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("console", lambda message: complaints.append(message.text))
        yield page
    assert not [text for text in complaints if not text.startswith("Failed to load resource")]


@pytest.fixture(scope="session")
def cluster():
    """Shared, so break nothing."""
    with LocalCluster() as cluster:
        yield cluster


@pytest.fixture
def visit(page):
    """`visit(cluster, "files")` signs in by a link, as a user does, and opens that page."""

    def visit(cluster, address=""):
        page.goto(new_link(cluster))
        expect(page.locator("#verdict")).to_be_visible()
        if address:
            page.goto(f"{cluster.url}/ui/{address}")

    return visit
