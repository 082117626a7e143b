"""Transfers. The DataNode acts as an ordinary client, so it verifies and fails over like one."""

import errno
import itertools
import logging
import threading
from collections.abc import Iterable, Iterator
from typing import NoReturn
from urllib.parse import quote

from flask import Flask, Response

from datanode.node import DataNode
from datanode.webhdfs.checksum import hdfs_checksum
from dfs.client import Client
from dfs.errors import DfsError, ExistsError, IsDirectoryError, UnavailableError
from dfs.net.connections import THREADS
from dfs.webhdfs import failures, serving
from dfs.webhdfs.credentials import Ticket
from dfs.webhdfs.query import Query, hadoop_url

log = logging.getLogger(__name__)

# Spark keeps a file open while it computes what goes in it, and no client resumes a transfer.
PAUSE_LIMIT_S = 3600
# A transfer holds a thread and needs others for its replicas, so it may not take the last one.
MAX_TRANSFERS = THREADS * 3 // 4


def add_webhdfs_routes(app: Flask, node: DataNode) -> None:
    transfers = threading.BoundedSemaphore(MAX_TRANSFERS)
    operations = {
        ("GET", "OPEN"): _open,
        ("GET", "GETFILECHECKSUM"): _checksum,
        ("PUT", "CREATE"): _create,
        ("POST", "APPEND"): _append,
    }

    def handle(query: Query) -> Response:
        token = node.namenode.link.token
        ticket = Ticket.unseal(token, query.op, query.path, query.text("ticket"))
        if not (operation := operations.get((query.method, query.op))):
            raise query.refuse("op", f"a {query.method} operation")
        if not transfers.acquire(blocking=False):
            busy = f"{node.id} is at its limit of {MAX_TRANSFERS} open transfers. Close some files."
            return _refuse(query, UnavailableError(busy))
        serving.exchange().cleanups.callback(transfers.release)
        serving.exchange().allow_pauses(PAUSE_LIMIT_S)
        try:
            return operation(node.client, query, ticket)
        except Exception as error:
            return _refuse(query, error)

    serving.serve(app, handle)


def _open(client: Client, query: Query, _: Ticket) -> Response:
    file = next(client.locate([query.path]))
    wanted = query.byte_range(file.status.size_bytes)
    failures.require_offset(file.status, wanted.start)
    pieces = client.reader(file).pieces(wanted.start, wanted.stop)
    first = next(pieces, b"")  # while a failure can still be the reply
    headers = {
        "Content-Length": str(len(wanted)),
        "Content-Disposition": "attachment",
        "X-Content-Type-Options": "nosniff",
    }
    body = _hang_up_on_failure(itertools.chain([first], pieces))
    return Response(body, headers=headers, content_type="application/octet-stream")


def _checksum(client: Client, query: Query, _: Ticket) -> Response:
    file = next(client.locate([query.path]))
    checksum = hdfs_checksum(client.reader(file), file.status.block_size_bytes)
    return serving.reply({"FileChecksum": checksum})


def _create(client: Client, query: Query, ticket: Ticket) -> Response:
    try:
        with client.create(
            query.path,
            "overwrite" if ticket.overwrite else "create",
            replication=ticket.replication,
            block_size_bytes=ticket.block_size_bytes,
            owner=ticket.owner,
            permission=ticket.permission,
        ) as writer:
            writer.writelines(serving.exchange().body)
    except (ExistsError, IsDirectoryError) as error:
        kind = " as a directory" if isinstance(error, IsDirectoryError) else ""
        raise ExistsError(f"{query.path} already exists{kind}") from None
    return serving.reply(status=201, location=hadoop_url(client.namenode.url) + quote(query.path))


def _append(client: Client, query: Query, _: Ticket) -> Response:
    client.stat(query.path)  # unlike `dfs append`, this never makes the file
    with client.create(query.path, "append") as writer:
        writer.writelines(serving.exchange().body)
    return serving.reply()


def _refuse(query: Query, error: Exception) -> Response:
    serving.discard_body()
    response = serving.reply_failure(error)
    if query.op == "OPEN":
        # fsspec takes any complete body for the file's data, whatever the status.
        message = response.get_data()
        response.response = _send_and_hang_up(message)
        response.content_length = len(message) + 1
    return response


def _send_and_hang_up(data: bytes) -> Iterator[bytes]:
    yield data
    _hang_up()


def _hang_up_on_failure(pieces: Iterable[bytes]) -> Iterator[bytes]:
    try:
        yield from pieces
    except DfsError as error:
        log.warning("A WebHDFS read was cut short: %s", error)
        _hang_up()


def _hang_up() -> NoReturn:
    """The server drops the connection, so the client sees fewer bytes than it was promised."""
    raise ConnectionAbortedError(errno.ECONNABORTED, "the reply cannot be completed")
