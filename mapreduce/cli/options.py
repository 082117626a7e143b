"""Options that several commands share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from dfs.errors import InvalidError, NoClusterError, NotFoundError
from dfs.settings import parse_size
from mapreduce.runners import RUNNERS, get_runner


@contextmanager
def explaining_paths(runner: str, inputs: Sequence[str]) -> Iterator[None]:
    """A newcomer takes a plain path for one on disk, though the default runner does not."""
    try:
        yield
    except NoClusterError as error:
        if runner != "cluster":
            raise
        raise NoClusterError(f"{error} Or pass `-r local` to use files on disk.") from None
    except NotFoundError as error:
        for path in filter(os.path.exists, inputs if runner == "cluster" else ()):
            if str(error).startswith(f"{get_runner(runner).url(path)}: "):
                raise NotFoundError(
                    f"{path} is on disk, but not in the DFS. "
                    "Copy it there with `dfs put`, or pass `-r local`."
                ) from None
        raise


def size(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_size(text)
    except InvalidError as error:
        raise click.BadParameter(str(error)) from None


def _pairs(context: click.Context, option: click.Parameter, texts: list[str]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{text!r} is not NAME=VALUE.")
        pairs[name] = value
    return pairs


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
runner = click.option(
    "-r",
    "--runner",
    type=click.Choice(list(RUNNERS)),
    default="cluster",
    show_default=True,
    help="Where the job runs, and so where paths without a scheme are.",
)
master = click.option(
    "--master", metavar="URL", help="With -r spark: the Spark master.  [default: as configured]"
)
params = click.option(
    "-p",
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_pairs,
    help="A parameter for the job. May be repeated.",
)
encoding = click.option("--encoding", help="Encoding of text input.  [default: utf-8-sig]")
errors = click.option(
    "--errors", help="What to do with undecodable bytes, such as replace or surrogateescape."
)
