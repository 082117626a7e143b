"""Stay with a job until it ends, and say how it ended."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from dfs import terminal
from mapreduce.cli import views
from mapreduce.history import JobStatus
from mapreduce.runners.handle import JobError, JobHandle

# A shorter job ends before anyone could read a bar, so it is spared the time to load one.
DRAW_AFTER_S = 0.4


def follow(handle: JobHandle, as_json: bool = False, *, owned: bool = True) -> int:
    """Returns the command's exit status. Ctrl-C cancels the job only if it is `owned`."""
    interrupted = False
    try:
        with _progress_bars() as watch, suppress(JobError):
            handle.wait(watch=watch, cancel_on_interrupt=owned)
    except KeyboardInterrupt:
        if not owned:
            raise
        interrupted = True
    status = handle.status()
    if as_json:
        terminal.say_json(status)
    views.show_ending(handle)
    if status.state == "succeeded":
        return 0
    return 128 + signal.SIGINT if interrupted else 1


def leave(handle: JobHandle, as_json: bool) -> int:
    """Say how to find the job, which goes on."""
    if as_json:
        terminal.say_json(handle.status())
    else:
        terminal.say(handle.id)
    return 0


@contextmanager
def _progress_bars() -> Iterator[Callable[[JobStatus], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        draw = None

        def watch(status: JobStatus) -> None:
            nonlocal draw
            if draw is None and status.state == "running" and status.elapsed_s > DRAW_AFTER_S:
                from mapreduce.cli.bars import live_bars

                draw = stack.enter_context(live_bars())
            if draw:
                draw(status)

        yield watch
