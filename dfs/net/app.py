"""The Flask application that both daemons start from: the guards, typed calls and errors."""

import hmac
import logging
from collections.abc import Callable, Collection
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from dfs.errors import AccessError, DfsError, InvalidError
from dfs.net.link import REQUEST_ID
from dfs.net.site import LOOPBACK_HOSTS
from dfs.wire import MAX_MESSAGE_BYTES, Call, Failure, Health, Id

T = TypeVar("T")
C = TypeVar("C", bound=Call[Any])
View = TypeVar("View", bound=Callable[..., Any])
log = logging.getLogger(__name__)


def create_app(token: str, incarnation: str, hosts: Collection[str] = LOOPBACK_HOSTS) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.before_request
    def guard() -> None:
        environ = request.environ
        # A page that rebinds its own name to this address still sends that name.
        if urlsplit(f"//{request.host}").hostname not in hosts:
            raise AccessError(f"This daemon answers only to {', '.join(hosts)}.")
        if environ.get("HTTP_ORIGIN") and environ["HTTP_ORIGIN"] != request.host_url.rstrip("/"):
            raise AccessError("Requests from other web sites are refused.")
        if getattr(app.view_functions.get(request.endpoint or ""), "guards_itself", False):
            return
        if not same_secret(environ.get("HTTP_AUTHORIZATION", ""), f"Bearer {token}"):
            raise AccessError(
                "The token is missing or wrong. Set DFS_TOKEN to the cluster's token."
            )

    @app.get("/health")
    @guards_itself
    def health() -> Response:
        return reply(Health(incarnation))

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> Response:
        if isinstance(error, DfsError):
            return reply(Failure(type(error).__name__, str(error)), error.http_status)
        if isinstance(error, HTTPException):
            return reply(Failure("InvalidError", f"{request.path}: {error}"), error.code or 400)
        log.error("%s %r failed", request.method, request.path, exc_info=error)
        return reply(Failure("DfsError", f"{error!r} in {request.host}. See its log."), 500)

    return app


def guards_itself(view: View) -> View:
    """Exempt a route from the token header, because it is public or checks another credential."""
    view.guards_itself = True  # type: ignore[attr-defined]
    return view


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def answer(app: Flask, call_type: type[C], handler: Callable[[C], object]) -> None:
    """Route a call to its handler: decode, make one call, encode."""
    name = call_type.__name__
    app.add_url_rule(
        f"/rpc/{name}", name, lambda: reply(handler(decode_body(call_type))), methods=["POST"]
    )


def request_id() -> str | None:
    """The id that every try of the current request shares."""
    try:
        given = request.headers.get(REQUEST_ID)
        return str(msgspec.convert(given, Id)) if given else None
    except msgspec.ValidationError:
        raise InvalidError(f"{REQUEST_ID} must be 32 hexadecimal digits.") from None


def decode_body(body_type: type[T]) -> T:
    if request.content_length is None or request.content_length > MAX_MESSAGE_BYTES:
        raise InvalidError("A message needs a Content-Length within the limit of 1 MiB.")
    try:
        return msgspec.json.decode(request.get_data(), type=body_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidError(f"Bad request: {error}.") from None


def reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, content_type="application/json")
