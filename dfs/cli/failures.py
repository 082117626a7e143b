"""Failures in Hadoop's form, ``put: `/a': File exists``. One bad path does not stop the rest."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import click

from dfs import terminal
from dfs.errors import DfsError

_FAILED = "dfs.failed"
_ABOUT_A_PATH = re.compile(
    r"(.+): (File exists|No such file or directory|(?:Is|Not) a directory|Directory is not empty)"
)


@contextmanager
def reporting(ctx: click.Context) -> Iterator[None]:
    """Around a whole command: its status is 1 if any part of it failed."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (DfsError, OSError) as error:
        report(error)
    if ctx.meta.get(_FAILED):
        ctx.exit(1)


@contextmanager
def carrying_on() -> Iterator[None]:
    """Around the work on one path."""
    try:
        yield
    except ConnectionError:  # without a cluster or a reader, every other path would fail too
        raise
    except (DfsError, OSError) as error:
        report(error)


def report(error: Exception) -> None:
    ctx = click.get_current_context().find_root()
    ctx.meta[_FAILED] = True
    message = terminal.describe(error)
    if match := _ABOUT_A_PATH.fullmatch(message):
        message = f"`{match[1]}': {match[2]}"
    terminal.warn(f"{ctx.invoked_subcommand}: {message}")
