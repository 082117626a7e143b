"""`mapreduce examples`."""

from pathlib import Path

import click

from dfs import terminal
from dfs.errors import NotFoundError
from mapreduce.cli import options
from mapreduce.examples import find, listing


@click.command(short_help="List or print the example jobs.")
@click.argument("name", required=False)
@click.option(
    "--make-input",
    "folder",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write sample input for the example into a local folder.",
)
@click.option("--seed", default=0, help="Another seed gives other sample input.")
@options.as_json
def examples(name: str | None, folder: Path | None, seed: int, as_json: bool) -> None:
    """List the example jobs, or print the source of the one called NAME."""
    if name is None:
        if folder:
            raise click.UsageError("--make-input needs the name of an example.")
        if as_json:
            terminal.say_json([{"name": e.name, "summary": e.summary} for e in listing()])
        else:
            terminal.say_table((example.name, example.summary) for example in listing())
        return
    example = find(name)
    if example is None:
        raise NotFoundError(f"There is no example {name!r}. `mapreduce examples` lists them.")
    if as_json:
        raise click.UsageError("--json is for the list of examples.")
    if folder:
        for path in example.make_input(folder, seed):
            terminal.say(str(path))
    else:
        click.echo(example.path.read_bytes(), nl=False)
