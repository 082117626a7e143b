"""The job page as one file, which runs no script and fetches nothing."""

from collections.abc import Callable
from importlib.resources import files

from mapreduce.history import JobHistory
from mapreduce.report.page import JobPage
from mapreduce.report.rendering import environment

MAX_ATTEMPTS = 200
MAX_LOG_CHARACTERS = 16_000
STYLESHEETS = ("base.css", "job.css")


def render_report(history: JobHistory, read_log: Callable[[str], str]) -> str:
    """`read_log` is given an attempt's id."""
    logs: dict[str, str] = {}
    page = JobPage(history, link=lambda attempt: f"#{attempt.id}" if attempt.id in logs else "")
    attempts = page.most_notable(MAX_ATTEMPTS)
    logs |= {attempt.id: _tail(read_log(attempt.id), attempt.id) for attempt in attempts}
    styles = [
        (files("mapreduce.report") / "static" / name).read_text("utf-8") for name in STYLESHEETS
    ]
    template = environment().get_template("report.html")
    return template.render(page=page, attempts=attempts, logs=logs, styles=styles)


def _tail(log: str, attempt_id: str) -> str:
    if len(log) <= MAX_LOG_CHARACTERS:
        return log
    return f"[`mapreduce logs {attempt_id}` shows the start]\n{log[-MAX_LOG_CHARACTERS:]}"
