"""Every system's output is compared with an answer worked out in plain Python."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.data import TEXT_COPIES, text

Check = Callable[[Iterable[bytes], Path], None]  # the output's lines, and the input


def require(condition: object, problem: str) -> None:
    if not condition:
        raise SystemExit(f"Wrong output: {problem}.")


@cache
def occurrences(source: Path) -> dict[bytes, tuple[int, int]]:
    """For each word, its count and the sum of its lines' offsets."""
    copies = TEXT_COPIES.get(source.name, 1)
    one_copy = text() if source.name in TEXT_COPIES else source.read_bytes()
    counts, sums, offset = Counter[str](), Counter[str](), 0
    for line in one_copy.splitlines(keepends=True):
        for word in line.decode().lower().split():
            counts[word] += 1
            sums[word] += offset
        offset += len(line)
    shift = offset * copies * (copies - 1) // 2
    return {w.encode(): (n * copies, sums[w] * copies + n * shift) for w, n in counts.items()}


def wordcount(lines: Iterable[bytes], source: Path) -> None:
    found = sorted((word, int(count)) for word, count in map(bytes.split, lines))
    require(found == sorted((w, n) for w, (n, _) in occurrences(source).items()), "other counts")


def index(lines: Iterable[bytes], source: Path) -> None:
    found = []
    for word, listed in map(bytes.split, lines):
        offsets = np.fromstring(listed, np.int64, sep=",")
        found.append((word, (len(offsets), int(offsets.sum()))))
    require(sorted(found) == sorted(occurrences(source).items()), "other offsets")


def index_by_line_id(lines: Iterable[bytes], source: Path) -> None:
    """A DataFrame has no offsets, so its index lists ids of its own. Their count is checked."""
    wordcount((b"%s %d" % (w, ids.count(b",") + 1) for w, ids in map(bytes.split, lines)), source)


@cache
def sum_of_lines(source: Path) -> int:
    with open(source, "rb") as lines:
        return sum(map(zlib.crc32, lines))


def sort(lines: Iterable[bytes], source: Path) -> None:
    last, total = b"", 0
    for line in lines:
        if line[:10] < last:
            require(False, "keys are out of order")
        last, total = line[:10], total + zlib.crc32(line)
    require(total == sum_of_lines(source), "other lines")


@cache
def ranks(source: Path) -> dict[bytes, float]:
    links = defaultdict(list)
    for page, target in map(bytes.split, source.read_bytes().splitlines()):
        links[page].append(target)
    rank = dict.fromkeys(links, 1 / len(links))
    for _ in range(10):
        received = dict.fromkeys(links, 0.15 / len(links))
        for page, targets in links.items():
            for target in targets:
                received[target] += 0.85 * rank[page] / len(targets)
        rank = received
    return rank


def pagerank(lines: Iterable[bytes], source: Path) -> None:
    found = {page: float(rank) for page, rank in map(bytes.split, lines)}
    require(found.keys() == ranks(source).keys(), "other pages")
    require(all(math.isclose(found[p], r, rel_tol=1e-6) for p, r in ranks(source).items()), "ranks")
