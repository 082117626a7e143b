"""Add up the districts of each city, with a declared aggregate in place of a reducer."""

from collections.abc import Iterator

input_format = "csv"


def mapper(offset: int, district: dict[str, str]) -> Iterator[tuple[str, int]]:
    yield district["city"], int(district["population"])


aggregate = "sum"
