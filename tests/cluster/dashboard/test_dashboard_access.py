"""Who may see the dashboard, and what its cookie is good for."""

import re
import time

import pytest

from dfs import terminal
from dfs.cli.ui import ui
from dfs.overview import LINK_LIFE_S
from namenode.dashboard.access import COOKIE_LIFE_S, MAX_UNUSED_CODES, Access
from namenode.dashboard.routes import ASSETS, PAGES
from tests.support.dashboard import new_link, redeem


@pytest.mark.parametrize("rule", PAGES)
def test_every_page_needs_a_credential(cluster, stranger, rule):
    url = cluster.url + "/ui" + re.sub(r"<\w+>", "x", rule)
    name = f"minidoop-{cluster.client.status().cluster_id[:8]}"
    for headers in (
        {},
        {"Authorization": "Bearer wrong"},
        {"Cookie": f"{name}=viewer.é.é"},
        {"Cookie": f"{name}={cluster.token}"},
    ):
        reply = stranger.get(url, headers=headers)
        assert reply.status_code == 401
        assert "dfs cluster ui" in reply.text and "dn1" not in reply.text
    assert (
        stranger.get(url, headers={"Authorization": f"Bearer {cluster.token}"}).status_code != 401
    )


def test_a_link_works_once_and_never_reveals_the_token(cluster, stranger):
    link = new_link(cluster)
    assert stranger.get(link).status_code == 401  # fetching it does not use it up
    cookie = redeem(stranger, link).headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=Strict", "Path=/ui"} <= set(cookie.split("; "))
    page = stranger.get(cluster.url)
    assert "dn1" in page.text
    assert cluster.token not in link + cookie + page.text
    again = redeem(stranger, link)
    assert again.status_code == 401 and "Set-Cookie" not in again.headers


def test_the_cookie_opens_nothing_but_pages(cluster, viewer, stranger, folder):
    (cookie,) = viewer.cookies
    for headers in (
        {"Cookie": f"{cookie.name}={cookie.value}"},
        {"Authorization": f"Bearer {cookie.value}"},
    ):
        for method, path in [
            ("POST", "/rpc/Delete"),
            ("POST", "/rpc/CreateLink"),
            ("POST", "/jobs"),
            ("POST", "/ui/session"),
            ("GET", "/metrics"),
            ("DELETE", f"/webhdfs/v1{folder}?op=DELETE"),
        ]:
            reply = stranger.request(
                method, cluster.url + path, headers=headers, json={"paths": [folder]}
            )
            assert reply.status_code in (401, 403), path
    assert cluster.client.stat(folder)


@pytest.mark.parametrize("header", [{"Origin": "http://other.example"}, {"Host": "other.example"}])
def test_other_sites_are_refused_despite_the_cookie(cluster, viewer, stranger, header):
    (cookie,) = viewer.cookies
    headers = {"Cookie": f"{cookie.name}={cookie.value}"}
    assert stranger.get(f"{cluster.url}/ui/", headers=headers).status_code == 200
    reply = stranger.get(f"{cluster.url}/ui/", headers=headers | header)
    assert reply.status_code == 401
    assert not [name for name in reply.headers if name.startswith("Access-Control")]


def test_pages_forbid_inline_script_and_framing(cluster, viewer):
    for path in ("/ui/", "/ui/files?path=/absent"):
        headers = viewer.get(cluster.url + path).headers
        policy = set(headers["Content-Security-Policy"].split("; "))
        assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= policy
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_only_the_listed_assets_are_public(cluster, stranger):
    for name, (_, mimetype) in ASSETS.items():
        assert mimetype in stranger.get(f"{cluster.url}/ui/static/{name}").headers["Content-Type"]
    for name in ("absent.css", "..%2Faccess.py"):
        assert stranger.get(f"{cluster.url}/ui/static/{name}").status_code in (401, 404)


def test_codes_expire_and_are_bounded():
    now = 0
    access = Access("token", lambda: now)
    first, second, *_, last = (access.new_code() for _ in range(MAX_UNUSED_CODES + 1))
    assert not access.redeem(first)
    assert access.redeem(second)
    now = LINK_LIFE_S
    assert not access.redeem(last)


def test_a_cookie_outlives_a_restart_but_not_its_term_or_its_token(monkeypatch):
    access = Access("token", lambda: 0)
    cookie = access.redeem(access.new_code())
    assert Access("token", lambda: 0).accepts(cookie)
    assert not Access("another token", lambda: 0).accepts(cookie)
    later = time.time() + COOKIE_LIFE_S + 2
    monkeypatch.setattr(time, "time", lambda: later)
    assert not access.accepts(cookie)


@pytest.mark.parametrize("options", [[], ["--no-browser"]])
def test_ui_prints_a_working_link_and_opens_it(cluster, stranger, capsys, monkeypatch, options):
    opened = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", lambda link: not opened.append(link))
    assert terminal.invoke(ui, "ui", options) == 0
    link = capsys.readouterr().out.strip()
    assert opened == ([] if options else [link])
    assert redeem(stranger, link).ok
