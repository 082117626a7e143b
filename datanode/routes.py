"""The DataNode's storage routes."""

import itertools

from flask import Flask, Response, request

from datanode.node import DataNode
from dfs import replica, wire
from dfs.errors import InvalidError
from dfs.net.app import answer, decode_body, reply


def add_routes(app: Flask, node: DataNode) -> None:
    store = node.store

    @app.put(f"/replicas/<int(min=1, max={wire.PAGE_ENTRIES}):count>")
    def receive(count: int) -> Response:
        node.require_room(request.content_length or 0)
        copy = store.receive(request.input_stream, [None] * count)
        return reply(wire.Receipt(node.id, node.incarnation, copy))

    @app.post("/replicas/read")
    def send() -> Response:
        spans = decode_body(list[wire.Span])
        if not all(span.start < span.end <= span.block.size_bytes for span in spans):
            raise InvalidError("A span must lie within its block.")
        store.require(span.block.id for span in spans)
        return Response(
            itertools.chain.from_iterable(map(store.send, spans)),
            headers={"Content-Length": str(sum(map(replica.reply_bytes, spans)))},
            content_type="application/octet-stream",
        )

    def grant_read(call: wire.GrantRead) -> str:
        store.require(call.block_ids)
        return str(store.replicas)

    def check(call: wire.CheckReplicas) -> dict[str, wire.Defect]:
        bad: dict[str, wire.Defect] = {}
        for block in call.blocks:
            if not store.verify(block.id, block):
                held = store.ledger.get(block.id)
                bad[block.id] = "corrupt" if held and held.corrupt else "unavailable"
        if bad:
            node.report_now()
        return bad

    answer(app, wire.GrantRead, grant_read)
    answer(app, wire.CheckReplicas, check)
