"""A job's progress, drawn on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from dfs.terminal import escape
from mapreduce.cli.views import stage_name
from mapreduce.history import JobStatus

MAX_BARS = 8


@contextmanager
def live_bars() -> Iterator[Callable[[JobStatus], None]]:
    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        yield lambda status: live.update(_render(status), refresh=True)


def _render(status: JobStatus) -> Group:
    started = sum(stage.started_s is not None for stage in status.stages)
    first = max(0, min(started + 1, len(status.stages)) - MAX_BARS)
    table = Table.grid(padding=(0, 2))
    for stage in status.stages[first : first + MAX_BARS]:
        table.add_row(
            Text(escape(stage_name(stage))),
            ProgressBar(total=1, completed=stage.progress, width=30),
            f"{stage.progress:4.0%}",
            f"{stage.done:,}/{stage.tasks:,} tasks",
            f"{stage.running:,} running" if stage.running else "",
        )
    title = f"{status.name} ({status.id})  {status.elapsed_s:.1f} s"
    return Group(Text(escape(title), style="bold"), table)
