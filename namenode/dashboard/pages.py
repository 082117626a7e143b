"""Each page's facts and template. Every list is paged, so no page grows with the cluster's data."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from flask import request, url_for

from dfs import paths
from dfs.errors import DfsError, InvalidError, NotFoundError
from dfs.overview import SIGNS, judge
from mapreduce.history import AttemptRecord
from mapreduce.report.page import JobPage
from mapreduce.report.rendering import environment
from namenode.dashboard import grid
from namenode.dashboard.preview import read_preview
from namenode.dashboard.sources import Sources
from namenode.metadata import tree

T = TypeVar("T")
ROWS_PER_PAGE = 100


@dataclass
class Pager:
    start: int
    step: int
    total: int

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.start + self.step]


def cluster_page(sources: Sources) -> str:
    overview = sources.overview()
    return _render("cluster.html", overview=overview, verdict=judge(overview.status))


def files_page(sources: Sources) -> str:
    names = paths.split(request.args.get("path", "/"))
    crumbs = [(name, paths.join(names[: n + 1])) for n, name in enumerate(names)]
    with sources.cluster.database.read() as db:
        file = tree.get(db, paths.join(names))
        if file.is_directory:
            children = tree.children(db, file, request.args.get("after", ""))
            entries = list(itertools.islice(children, ROWS_PER_PAGE))
            more = next(children, None) is not None
    if file.is_directory:
        return _render("folder.html", file=file, crumbs=crumbs, entries=entries, more=more)
    blocks = grid.read_grid(sources.cluster, file, _start())
    pager, overview = Pager(_start(), grid.BLOCKS_PER_PAGE, blocks.blocks), sources.overview()
    return _render(
        "file.html", file=file, crumbs=crumbs, grid=blocks, pager=pager, overview=overview
    )


def preview(sources: Sources) -> str:
    return _render("preview.html", preview=read_preview(sources, request.args.get("path", "/")))


def jobs_page(sources: Sources) -> str:
    jobs = sources.jobs.statuses()
    return _render("jobs.html", jobs=jobs, pager=Pager(_start(), ROWS_PER_PAGE, len(jobs)))


def job_page(sources: Sources, job_id: str) -> str:
    page = _job(sources, job_id)
    pager = Pager(_start(), ROWS_PER_PAGE, len(page.history.attempts))
    return _render("job.html", page=page, pager=pager)


def attempt_page(sources: Sources, job_id: str, attempt_id: str) -> str:
    page = _job(sources, job_id)
    attempt = next((each for each in page.history.attempts if each.id == attempt_id), None)
    if attempt is None:
        raise NotFoundError(f"Job {job_id} has no attempt {attempt_id!r}.")
    log = sources.jobs.log(job_id, attempt_id)
    return _render("attempt.html", page=page, attempt=attempt, log=log)


def error_page(error: DfsError) -> str:
    return _render("error.html", message=str(error), http_status=error.http_status)


def _job(sources: Sources, job_id: str) -> JobPage:
    def link(attempt: AttemptRecord) -> str:
        return f"/ui/jobs/{job_id}/{attempt.id}"

    return JobPage(sources.jobs.history(job_id), link)


def _start() -> int:
    text = request.args.get("start", "0")
    if not (text.isdecimal() and len(text) <= 12):
        raise InvalidError("`start` must be a whole number of at most 12 digits.")
    return int(text)


def _render(template: str, **facts: object) -> str:
    page = environment("namenode.dashboard").get_template(template)
    return page.render(facts, SIGNS=SIGNS, query=request.args, url_for=url_for)
