"""The job service's routes."""

from typing import TypeVar

import msgspec
from flask import Flask, Response, request

from dfs.errors import InvalidError
from dfs.net.app import answer
from mapreduce import wire
from namenode.jobs.service import JobService

T = TypeVar("T")


def add_job_routes(app: Flask, jobs: JobService) -> None:
    answer(app, wire.WatchJob, lambda call: jobs.status(call.job_id, call.wait_s))
    answer(app, wire.CancelJob, lambda call: jobs.cancel(call.job_id))
    answer(app, wire.ListJobs, lambda call: jobs.statuses())
    answer(app, wire.ListAttempts, lambda call: jobs.attempts(call.job_id, call.start))
    answer(app, wire.ListSkipped, lambda call: jobs.history(call.job_id).skipped)
    answer(app, wire.ReadLog, lambda call: jobs.log(call.job_id, call.attempt_id))

    @app.post("/jobs")
    def submit_job() -> Response:
        return Response(jobs.submit(_unpack(wire.Submission)), content_type="text/plain")

    @app.get("/jobs/<job_id>")
    def read_submission(job_id: str) -> Response:
        return _pack(jobs.submission(job_id))

    @app.post("/tasks/poll")
    def poll_for_tasks() -> Response:
        return _pack(jobs.poll(_unpack(wire.Poll)))

    @app.post("/tasks/report")
    def report_on_tasks() -> Response:
        jobs.report(_unpack(wire.Report))
        return _pack(None)


def _unpack(body_type: type[T]) -> T:
    if request.content_length is None or request.content_length > wire.MAX_BODY_BYTES:
        raise InvalidError("This request needs a Content-Length within the limit of 80 MiB.")
    try:
        return msgspec.msgpack.decode(request.get_data(), type=body_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidError(f"Bad request: {error}.") from None


def _pack(body: object) -> Response:
    return Response(msgspec.msgpack.encode(body), content_type="application/msgpack")
