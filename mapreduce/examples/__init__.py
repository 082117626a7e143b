"""Example jobs. Each is an ordinary job file, which `mapreduce run` also finds by name."""

import ast
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mapreduce.examples import samples

JOB_FOLDER = Path(__file__).parent / "jobs"

Sample = Callable[[random.Random], samples.Files]

# In teaching order.
SAMPLES: dict[str, Sample] = {
    "wordcount": samples.books,
    "wordcount_columns": samples.books,
    "grep": samples.books,
    "maximum": samples.temperatures,
    "mean": samples.temperatures,
    "population": samples.districts,
    "having": samples.orders,
    "index": samples.book,
    "pairs": samples.books,
    "stripes": samples.books,
    "sort": samples.records,
    "sort_columns": samples.records,
    "sessions": samples.logs,
    "reduce_join": samples.shop,
    "map_join": samples.shop,
    "topn": samples.books,
    "tfidf": samples.notes,
    "pagerank": samples.links,
}


@dataclass(frozen=True)
class Example:
    name: str

    @property
    def path(self) -> Path:
        return JOB_FOLDER / f"{self.name}.py"

    @property
    def summary(self) -> str:
        docstring = ast.get_docstring(ast.parse(self.path.read_bytes())) or ""
        return docstring.partition("\n")[0]

    def make_input(self, folder: Path, seed: int = 0) -> list[Path]:
        """Write sample input into a local folder. The same seed gives the same bytes."""
        files = SAMPLES[self.name](random.Random(seed))
        return samples.save(files, Path(folder))


def listing() -> list[Example]:
    return list(map(Example, SAMPLES))


def find(name: str) -> Example | None:
    return Example(name) if name in SAMPLES else None
