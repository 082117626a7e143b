"""Run one system at a time, and print the table."""

import json
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click

from benchmarks import report
from benchmarks.data import Data
from benchmarks.rows import GROUPS, ROWS, Row
from benchmarks.systems.hadoop import Frame, Hadoop, Rdd
from benchmarks.systems.local import Dd, Madoop, Pipe
from benchmarks.systems.minidoop import Minidoop

PEERS = {"hadoop": Hadoop, "rdd": Rdd, "frame": Frame, "madoop": Madoop, "pipe": Pipe, "dd": Dd}
FOLDER = Path(tempfile.gettempdir()) / "minidoop-bench"


@click.command(epilog=f"Groups: {', '.join(GROUPS)}. Rows: {', '.join(ROWS)}.")
@click.argument("names", metavar="[ROW|GROUP]...", nargs=-1, type=click.Choice([*GROUPS, *ROWS]))
@click.option("--runs", default=3, show_default=True, help="The median of these is shown.")
@click.option("--reuse", is_flag=True, help="Skip the peers, and show their saved figures.")
@click.option("--folder", type=Path, default=FOLDER, help="For the inputs and the saved figures.")
@click.option("--chart", type=Path, help="Also draw the job rows in this SVG file.")
def main(names: tuple[str, ...], runs: int, reuse: bool, folder: Path, chart: Path | None) -> None:
    """Measure the chosen rows, or all of them."""
    for variable in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(variable, None)
    rows, saved = choose(names), folder / "figures.json"
    figures: report.Figures = json.loads(saved.read_text()) if saved.exists() else {}
    folder.mkdir(parents=True, exist_ok=True)
    for name, start in ({"minidoop": Minidoop} | ({} if reuse else PEERS)).items():
        wanted = [row for row in rows if name in ("minidoop", *row.peers, *row.others)]
        if not wanted:
            continue
        with closing(start(Data(folder))) as system:
            for row in wanted:
                taken = [getattr(system, row.name)() for _ in range(runs)]
                print(name, row.name, *(f"{each:.3f}" for each in taken), file=sys.stderr)
                figures.setdefault(row.name, {})[name] = taken
                saved.write_text(json.dumps(figures))
    print(report.table(rows, figures))
    if chart:
        chart.write_text(report.chart(figures))


def choose(names: tuple[str, ...]) -> list[Row]:
    chosen = [row for name in names or GROUPS for row in GROUPS.get(name) or [ROWS[name]]]
    needed = {name for row in chosen for name in (row.name, row.baseline)}
    return [row for name, row in ROWS.items() if name in needed]


if __name__ == "__main__":
    main()
