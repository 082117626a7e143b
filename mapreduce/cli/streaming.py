"""`mapreduce streaming`, which takes Hadoop's flags and ends with Hadoop's exit statuses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dfs import terminal
from dfs.errors import DfsError, InvalidError
from mapreduce.cli import options
from mapreduce.cli.follow import follow, leave
from mapreduce.cli.run import choose_runner
from mapreduce.runners.base import Runner

if TYPE_CHECKING:
    from mapreduce.api import Job

Function = TypeVar("Function", bound=Callable[..., Any])

STATUSES = {FileNotFoundError: 2, InvalidError: 3, FileExistsError: 4, OSError: 5, DfsError: 5}
TAKE_SEVERAL = ("-input", "-file")
HADOOP_ONLY = (
    *("-D", "-conf", "-combiner", "-file", "-files", "-archives"),
    *("-inputformat", "-outputformat", "-lazyOutput", "-io"),
)
# Hadoop's flags that cannot change a result here, and whether each takes a value.
IGNORED = {"-libjars": True, "-mapdebug": True, "-reducedebug": True, "-verbose": False}


class _HadoopCommand(click.Command):
    """Left to itself, click would read an unknown `-word` as a row of one-letter flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {n: p for p in self.get_params(ctx) if isinstance(p, click.Option) for n in p.opts}
        madoop, waiting, kept, latest = "--madoop" in args, list(reversed(args)), [], ""
        while waiting:
            word = waiting.pop()
            if word.startswith("-D") and word != "-D":
                word, value = "-D", word[2:]
                waiting.append(value)
            elif word.startswith("-") and "=" in word:
                word, _, value = word.partition("=")
                waiting.append(value)
            elif not word.startswith("-") and latest in TAKE_SEVERAL and not madoop:
                waiting.append(word)
                word = latest
            latest = word = word[1:] if word.startswith("--") and word[1:] in flags else word
            takes_value = not flags[word].is_flag if word in flags else IGNORED.get(word)
            phrase = [word, waiting.pop()] if takes_value and waiting else [word]
            if word in flags and not (madoop and flags[word].opts[0] in HADOOP_ONLY):
                kept += phrase
            elif madoop:
                terminal.warn(f"Ignoring {' '.join(phrase)}, as madoop does.")
            elif word not in IGNORED:
                raise _failure(f"{word} is not supported. See `{ctx.command_path} --help`.", 3)
        try:
            return super().parse_args(ctx, kept)
        except click.UsageError as error:
            raise _failure(
                f"{error.format_message()} See `{ctx.command_path} --help`.", 3
            ) from None


def _failure(message: str, status: int) -> click.ClickException:
    failure = click.ClickException(message)
    failure.exit_code = status  # type: ignore[misc]
    return failure


@contextmanager
def _hadoop_statuses() -> Iterator[None]:
    try:
        yield
    except (DfsError, OSError) as error:
        status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
        raise _failure(terminal.describe(error), status) from None


def _repeatable(*names: str, metavar: str, help: str) -> Callable[[Function], Function]:
    return click.option(*names, metavar=metavar, multiple=True, help=help)


@click.command(
    cls=_HadoopCommand, context_settings={"help_option_names": ["-h", "--help", "-help"]}
)
@click.option(
    "-input", "inputs", metavar="PATH", multiple=True, required=True, help="Files, folders, globs."
)
@click.option("-output", metavar="PATH", required=True, help="A new folder.")
@click.option("-mapper", metavar="COMMAND", help="Default: pass lines on.")
@click.option("-reducer", metavar="COMMAND", help="Or aggregate, or NONE. Default: pass lines on.")
@click.option("-combiner", metavar="COMMAND", help="May run on map output any number of times.")
@click.option("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner; --madoop: a script.")
@click.option("-numReduceTasks", "reducers", type=click.IntRange(min=0), help="Default: 1.")
@_repeatable("-D", "-jobconf", "settings", metavar="NAME=VALUE", help="A Hadoop setting.")
@_repeatable("-conf", "configurations", metavar="FILE", help="Settings in Hadoop's XML.")
@_repeatable("-cmdenv", "variables", metavar="NAME=VALUE", help="A variable for the scripts.")
@_repeatable("-file", "single_files", metavar="PATH", help="Ship a file to the scripts' folder.")
@_repeatable("-files", "-cacheFile", "files", metavar="PATH[#NAME],...", help="Ship files.")
@_repeatable(
    "-archives", "-cacheArchive", "archives", metavar="PATH[#NAME],...", help="Ship and unpack."
)
@click.option(
    "-inputformat",
    "input_format",
    metavar="CLASS",
    default="TextInputFormat",
    help="TextInputFormat or KeyValueTextInputFormat.",
)
@click.option("-outputformat", "output_format", default="TextOutputFormat", hidden=True)
@click.option("-io", type=click.Choice(["text"]), expose_value=False, hidden=True)
@click.option("-lazyOutput", "lazy_output", is_flag=True, help="Write no empty parts.")
@click.option("-background", "--no-wait", "no_wait", is_flag=True, help="Print the id and return.")
@click.option("--madoop", is_flag=True, help="Give the files that madoop would.")
@options.runner
@options.master
@click.option("--overwrite", is_flag=True, help="Replace the output once the job has succeeded.")
@click.option(
    "--memory", "memory_bytes", metavar="SIZE", callback=options.size, help="Budget per task."
)
@options.as_json
def streaming(
    inputs: tuple[str, ...],
    output: str,
    variables: tuple[str, ...],
    no_wait: bool,
    madoop: bool,
    runner: str,
    master: str | None,
    overwrite: bool,
    memory_bytes: int | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Run scripts in any language, as Hadoop Streaming does.

    Exit status: 0 success, 1 the job failed, 2 a file is missing, 3 a bad flag or setting,
    4 the output exists, 5 other trouble with storage.
    """
    with _hadoop_statuses():
        place = choose_runner(runner, no_wait, master)
        place.warm()
        # Imported here, so that a local worker starts meanwhile.
        from mapreduce.streaming.arguments import assignments
        from mapreduce.streaming.shipping import as_url

        flags["environment"] = dict(assignments(variables, "-cmdenv"))
        job, paths = _as_madoop(inputs, place, **flags) if madoop else _as_hadoop(inputs, **flags)
        with options.explaining_paths(runner, inputs):
            handle = job.submit(
                paths, as_url(output), place, overwrite=overwrite, memory_bytes=memory_bytes
            )
        return leave(handle, as_json) if no_wait else follow(handle, as_json)


def _as_hadoop(
    inputs: tuple[str, ...],
    settings: tuple[str, ...],
    configurations: tuple[str, ...],
    single_files: tuple[str, ...],
    files: tuple[str, ...],
    archives: tuple[str, ...],
    **flags: Any,
) -> tuple["Job", list[str]]:
    from mapreduce.streaming import arguments, streaming_job
    from mapreduce.streaming.settings import Settings

    stored = [pair for path in configurations for pair in arguments.read_configuration(path)]
    conf = Settings(stored + arguments.assignments(settings, "-D"))
    for warning in arguments.idle_settings(conf, flags["partitioner"]):
        terminal.warn(warning)
    job = streaming_job(
        settings=conf,
        files=[*single_files, *(entry for text in files for entry in text.split(","))],
        archives=[entry for text in archives for entry in text.split(",")],
        **flags,
    )
    return job, arguments.input_paths(inputs)


def _as_madoop(inputs: tuple[str, ...], place: Runner, **flags: Any) -> tuple["Job", list[str]]:
    from mapreduce.streaming.madoop import madoop_inputs, madoop_job

    if not (flags["mapper"] and flags["reducer"]):
        raise InvalidError("--madoop needs both -mapper and -reducer.")
    for path in inputs[:-1]:
        terminal.warn(f"Ignoring -input {path}, as madoop does: it reads only the last.")
    taken = ("mapper", "reducer", "partitioner", "reducers", "environment")
    job = madoop_job(**{name: flags[name] for name in taken if flags[name] is not None})
    return job, madoop_inputs(place.url(inputs[-1]))
