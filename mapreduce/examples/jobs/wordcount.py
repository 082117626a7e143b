"""Count each word."""

from collections.abc import Iterator, Sequence


def mapper(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in line.lower().split():
        yield word, 1


def reducer(word: str, counts: Sequence[int]) -> Iterator[tuple[str, int]]:
    yield word, sum(counts)


combiner = reducer
