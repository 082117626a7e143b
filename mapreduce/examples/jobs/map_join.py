"""Join orders to customers in the mapper, with no shuffle, which suits one small table.

Ship the table as a side file, with `--file customers.csv`. Each task loads it once.
"""

import csv
from collections.abc import Iterator

from mapreduce import context

input_format = output_format = "csv"
cities: dict[str, str] = {}


def mapper_setup() -> None:
    with open(context.side_file("customers.csv"), encoding="utf-8-sig", newline="") as file:
        cities.update((row["customer"], row["city"]) for row in csv.DictReader(file))


def mapper(offset: int, order: dict[str, str]) -> Iterator[tuple[None, dict[str, str]]]:
    if order["customer"] in cities:
        yield None, {**order, "city": cities[order["customer"]]}
    else:
        context.count("orders_without_customer")
