"""Find each city's highest temperature."""

from collections.abc import Iterator, Sequence
from typing import Any

input_format = "jsonl"


def mapper(offset: int, reading: dict[str, Any]) -> Iterator[tuple[str, float]]:
    yield reading["city"], float(reading["celsius"])


def reducer(city: str, temperatures: Sequence[float]) -> Iterator[tuple[str, float]]:
    yield city, max(temperatures)


combiner = reducer
