"""Count how often two words share a line, with a record for each pair. Compare with stripes."""

from collections.abc import Iterator, Sequence
from itertools import permutations

Pair = tuple[str, str]


def mapper(offset: int, line: str) -> Iterator[tuple[Pair, int]]:
    for word, neighbour in permutations(line.lower().split(), 2):
        yield (word, neighbour), 1


def combiner(pair: Pair, counts: Sequence[int]) -> Iterator[tuple[Pair, int]]:
    yield pair, sum(counts)


def reducer(pair: Pair, counts: Sequence[int]) -> Iterator[tuple[str, int]]:
    yield " ".join(pair), sum(counts)
