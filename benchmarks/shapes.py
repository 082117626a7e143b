"""Does any type or format fall off a cliff? `python -m benchmarks.shapes [ROW...]`.

Each row is a whole job on a cluster. It reads, shuffles and writes the same number of records as
the first row, and differs from it in one thing.
"""

import gzip
import io
import json
import os
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.checks import require
from benchmarks.systems.common import timed
from dfs import LocalCluster
from mapreduce import Job
from mapreduce.formats import Csv

RECORDS, KEYS, RUNS = 2_000_000, 200_000, 3


@dataclass
class Point:
    x: int
    y: str


class Pair(NamedTuple):
    x: int
    y: str


Shape = Callable[[str, int], tuple[Any, Any]]
TYPES: dict[str, Shape] = {
    "str, int": lambda word, n: (word, n),
    "int keys": lambda word, n: (n % KEYS, n),
    "float keys": lambda word, n: (n % KEYS / 7, n),
    "NumPy int keys": lambda word, n: (np.int64(n % KEYS), n),
    "non-ASCII keys": lambda word, n: ("茶é" + word, n),
    "bytes keys": lambda word, n: (word.encode(), n),
    "tuple keys": lambda word, n: ((word, n & 1), n),
    "named tuple keys": lambda word, n: (Pair(n & 1, word), n),
    "mixed keys": lambda word, n: (word if n & 1 else n % KEYS, n),
    "float values": lambda word, n: (word, n / 7),
    "str values": lambda word, n: (word, word),
    "tuple values": lambda word, n: (word, (n, word)),
    "list values": lambda word, n: (word, [n, n]),
    "dict values": lambda word, n: (word, {"n": n, "word": word}),
    "dicts of varying keys": lambda word, n: (word, {word: n}),
    "nested values": lambda word, n: (word, {"n": [n], "word": word}),
    "set values": lambda word, n: (word, {n}),
    "date values": lambda word, n: (word, date.fromordinal(1 + n % KEYS)),
    "Decimal values": lambda word, n: (word, Decimal(n)),
    "timedelta values": lambda word, n: (word, timedelta(0, n)),
    "zoned datetime values": lambda word, n: (word, datetime.fromtimestamp(n, UTC)),
    "NumPy float values": lambda word, n: (word, np.float64(n)),
    "NumPy array values": lambda word, n: (word, np.array([n, n])),
    "named tuple values": lambda word, n: (word, Pair(n, word)),
    "nested dataclass values": lambda word, n: (word, [Point(n, word)]),
    "dataclass values": lambda word, n: (word, Point(n, word)),
}


def count(key: Any, values: list[Any]) -> Iterator[tuple[Any, int]]:
    yield key, len(values)


def each(key: Any, values: list[Any]) -> Iterator[tuple[Any, Any]]:
    for value in values:
        yield key, value


def of_lines(shape: Shape) -> Callable[[int, str], Iterator[tuple[Any, Any]]]:
    def mapper(offset: int, line: str) -> Iterator[tuple[Any, Any]]:
        word, number = line.split("\t")
        yield shape(word, int(number))

    return mapper


def of_rows(offset: int, row: dict[str, Any]) -> Iterator[tuple[str, int]]:
    yield row["word"], row["n"]


def inputs() -> dict[str, bytes]:
    rng = random.Random(2)
    words = [rng.randbytes(4).hex() for _ in range(KEYS)]
    rows = [(rng.choice(words), rng.randrange(1 << 30)) for _ in range(RECORDS)]
    lines = "".join(f"{word}\t{n}\n" for word, n in rows).encode()
    table = pa.table(list(zip(*rows, strict=True)), ["word", "n"])
    pq.write_table(table, parquet := io.BytesIO(), row_group_size=RECORDS // 16)
    half = lines.index(b"\n", len(lines) // 2) + 1
    return {
        "/lines": lines,
        "/gzip/1.gz": gzip.compress(lines[:half], 1),
        "/gzip/2.gz": gzip.compress(lines[half:], 1),
        "/csv": b"word,n\n" + lines.replace(b"\t", b","),
        "/jsonl": "".join(json.dumps({"word": w, "n": n}) + "\n" for w, n in rows).encode(),
        "/parquet": parquet.getvalue(),
    }


def groups() -> Iterator[dict[str, tuple[Job, str]]]:
    """In each, the first job is the yardstick."""
    plain = of_lines(TYPES["str, int"])
    yield {name: (Job(of_lines(shape), count), "/lines") for name, shape in TYPES.items()} | {
        "from gzip": (Job(plain, count), "/gzip"),
        "from CSV": (Job(of_rows, count, input_format=Csv(types={"n": int})), "/csv"),
        "from JSON Lines": (Job(of_rows, count, input_format="jsonl"), "/jsonl"),
        "from Parquet": (Job(of_rows, count, input_format="parquet"), "/parquet"),
        "from typed": (Job(None, count, input_format="typed"), "/typed"),
    }
    formats = ("text", "csv", "jsonl", "parquet", "typed")
    codecs = ("gzip", "zstd")
    yield {f"to {name}": (Job(plain, each, output_format=name), "/lines") for name in formats} | {
        f"to {name}": (Job(plain, each, compression=name), "/lines") for name in codecs
    }


def measure(job: Job, source: str) -> float:
    def run() -> None:
        counters = job.run(source, "/out", overwrite=True).counters
        require(counters["reduce_input_records"] == RECORDS, "records are missing")

    return median(timed(run) for _ in range(RUNS))


def main(chosen: list[str]) -> None:
    with LocalCluster() as cluster:
        os.environ.update(cluster.env)
        cluster.filesystem.pipe(inputs())
        Job(of_lines(TYPES["str, int"]), output_format="typed").run("/lines", "/typed")
        print("| Job | Time | Against the first of its kind |\n|---|--:|--:|")
        for group in groups():
            usual_s = 0.0
            for name, (job, source) in group.items():
                if name in chosen or not chosen or not usual_s:
                    seconds = measure(job, source)
                    usual_s = usual_s or seconds
                    print(f"| {name} | {seconds:.2f} s | {seconds / usual_s:.1f}x |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
