"""The template environment that the report and the dashboard share."""

from datetime import datetime
from functools import cache

import jinja2

from dfs import terminal
from mapreduce.history import describe_position


@cache
def environment(*packages: str) -> jinja2.Environment:
    """Finds templates in `packages`, and then in this one."""
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "mapreduce.report")]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        finalize=_show_controls,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "clock": lambda time_ms: f"{_local_time(time_ms):%H:%M:%S}",
        "date": _date,
        "duration": duration,
        "number": "{:,}".format,
        "percent": lambda share: f"{100 * share:.4g}%",
        "plural": terminal.plural,
        "position": describe_position,
        "size": terminal.human_size,
    }
    return templates


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _local_time(time_ms: int) -> datetime:
    return datetime.fromtimestamp(time_ms / 1000)


def _date(time_ms: int) -> str:
    try:
        return f"{_local_time(time_ms):%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError):  # a client may set a file's time to any number
        return "after 9999"


def _show_controls(value: object) -> object:
    """Escaping stops markup, but a right-to-left mark could still disguise a name."""
    return terminal.escape(value, keep="\n\t") if type(value) is str else value
