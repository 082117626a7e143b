"""Find each city's mean temperature.

A mean of means is wrong, so the combiner passes on a total and a count.
`aggregate = "mean"` does the same in place of both functions.
"""

from collections.abc import Iterator, Sequence
from typing import Any

Part = tuple[float, int]  # a total and a count

input_format = "jsonl"


def mapper(offset: int, reading: dict[str, Any]) -> Iterator[tuple[str, Part]]:
    yield reading["city"], (float(reading["celsius"]), 1)


def combiner(city: str, parts: Sequence[Part]) -> Iterator[tuple[str, Part]]:
    totals, counts = zip(*parts, strict=True)
    yield city, (sum(totals), sum(counts))


def reducer(city: str, parts: Sequence[Part]) -> Iterator[tuple[str, float]]:
    totals, counts = zip(*parts, strict=True)
    yield city, sum(totals) / sum(counts)
