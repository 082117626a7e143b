"""The dashboard's addresses, who may see them, and what a browser may do with them."""

from collections.abc import Callable
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any

from flask import Blueprint, Flask, Response, redirect, request

from dfs.errors import AccessError, DfsError, NotFoundError
from dfs.net.app import answer, guards_itself, same_secret
from dfs.net.namenode import NameNodeLink
from dfs.overview import CreateLink, GetOverview
from namenode.cluster import Cluster
from namenode.dashboard.access import COOKIE_LIFE_S, Access
from namenode.dashboard.sources import Sources
from namenode.jobs import JobService

PAGES = {
    "/": "cluster_page",
    "/files": "files_page",
    "/preview": "preview",
    "/jobs": "jobs_page",
    "/jobs/<job_id>": "job_page",
    "/jobs/<job_id>/<attempt_id>": "attempt_page",
}
ASSETS = {
    "base.css": ("mapreduce.report", "text/css"),
    "job.css": ("mapreduce.report", "text/css"),
    "dashboard.css": ("namenode.dashboard", "text/css"),
    "dashboard.js": ("namenode.dashboard", "text/javascript"),
    "icon.svg": ("namenode.dashboard", "image/svg+xml"),
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; "
        "style-src 'self'; style-src-attr 'unsafe-inline'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def add_dashboard(app: Flask, cluster: Cluster, jobs: JobService, link: NameNodeLink) -> None:
    token, sources = link.link.token, Sources(cluster, jobs, link)
    access = Access(token, lambda: cluster.clock.now)
    cookie_name = f"minidoop-{cluster.id[:8]}"  # clusters on one host share a cookie jar
    ui = Blueprint("ui", __name__, url_prefix="/ui")

    def page(name: str) -> Callable[..., str]:
        @guards_itself
        def view(**arguments: str) -> str:
            has_token = same_secret(request.headers.get("Authorization", ""), f"Bearer {token}")
            if not has_token and not access.accepts(request.cookies.get(cookie_name, "")):
                raise AccessError("Run `dfs cluster ui` for a link that signs this browser in.")
            return str(_load(f"pages:{name}")(sources, **arguments))

        return view

    for rule, name in PAGES.items():
        ui.add_url_rule(rule, name, page(name))

    @ui.post("/session")
    @guards_itself
    def sign_in() -> Response:
        cookie = access.redeem(request.headers.get("X-Code", ""))
        if cookie is None:
            raise AccessError("This link was used or has expired. Run `dfs cluster ui` again.")
        response = Response(status=204)
        response.set_cookie(
            cookie_name,
            cookie,
            COOKIE_LIFE_S,
            path="/ui",
            secure=request.is_secure,
            httponly=True,
            samesite="Strict",
        )
        return response

    @ui.get("/static/<name>")
    @guards_itself
    def asset(name: str) -> Response:
        if name not in ASSETS:
            raise NotFoundError(f"The dashboard has no file {name!r}.")
        package, mimetype = ASSETS[name]
        return Response((files(package) / "static" / name).read_bytes(), mimetype=mimetype)

    @ui.errorhandler(DfsError)
    def refuse(error: DfsError) -> Response:
        return Response(str(_load("pages:error_page")(error)), error.http_status)

    @ui.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/metrics")
    def metrics() -> Response:
        response: Response = _load("metrics:scrape")(sources)
        return response

    app.register_blueprint(ui)
    app.add_url_rule("/", "home", guards_itself(lambda: redirect("/ui/")))
    answer(app, GetOverview, lambda _: sources.overview())
    # A fragment is not sent with the request, so nothing that fetches links can use the code up.
    answer(app, CreateLink, lambda _: f"/ui/#code={access.new_code()}")


def _load(name: str) -> Callable[..., Any]:
    """Imported on first use, so a cluster that nobody watches starts sooner and stays smaller."""
    function: Callable[..., Any] = resolve_name(f"namenode.dashboard.{name}")
    return function
