"""The one route that each daemon gives to WebHDFS."""

import logging
from collections.abc import Callable
from contextlib import suppress

import msgspec
from flask import Flask, Response, request
from werkzeug.routing import BaseConverter

from dfs.errors import DfsError
from dfs.net.app import guards_itself
from dfs.net.exchange import ENVIRON_KEY, Exchange
from dfs.webhdfs import failures
from dfs.webhdfs.query import PREFIX, Query

log = logging.getLogger(__name__)


class _AnyPath(BaseConverter):
    regex = r"(?:/(?s:.*))?"
    part_isolating = False


def serve(app: Flask, handle: Callable[[Query], Response]) -> None:
    """`handle` must check the request's credential before it does anything else."""

    @guards_itself
    def webhdfs(path: str) -> Response:
        # Flask's `path` has lost the difference between `%2F` and `%252F`, and any bad UTF-8.
        try:
            return handle(Query.parse(request.method, request.environ["REQUEST_URI"]))
        except Exception as error:
            return reply_failure(error)

    app.url_map.converters["any_path"] = _AnyPath
    app.add_url_rule(
        f"{PREFIX}<any_path:path>",
        view_func=webhdfs,
        methods=["GET", "PUT", "POST", "DELETE"],
        merge_slashes=False,
        provide_automatic_options=False,
    )


def reply(body: object = None, status: int = 200, location: str | None = None) -> Response:
    data = b"" if body is None else msgspec.json.encode(body)
    response = Response(data, status, content_type="application/json")
    # The Hadoop jars inside PySpark lack the class that would parse this header.
    if not data or request.environ.get("HTTP_USER_AGENT", "").startswith("Java/"):
        del response.headers["Content-Type"]
    if location:
        response.headers["Location"] = location
    return response


def reply_failure(error: Exception) -> Response:
    status, body = failures.describe(error)
    if status == 500:
        log.error("WebHDFS %s %r failed", request.method, request.path, exc_info=error)
    response = reply(body, status)
    if status == 401:  # Java shows this phrase and ignores the body
        response.status = "401 Unauthorized: get a token from `dfs cluster env`"
    return response


def exchange() -> Exchange:
    current: Exchange = request.environ[ENVIRON_KEY]
    return current


def discard_body() -> None:
    """Most clients hear no reply until they have sent all of their body."""
    if not exchange().awaits_continue:
        with suppress(DfsError, OSError):
            for _ in exchange().body:
                pass
