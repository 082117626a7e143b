"""Join orders to customers in the reducer, which suits two large tables.

The key is (customer, rank). Grouping by the customer alone, while sorting by both, brings a
customer's own row to the reducer ahead of the orders.
"""

from collections.abc import Iterator, Sequence

from mapreduce import context

Key = tuple[str, int]
Row = dict[str, str]

input_format = output_format = "csv"


def customers(offset: int, row: Row) -> Iterator[tuple[Key, Row]]:
    yield (row["customer"], 0), row


def orders(offset: int, row: Row) -> Iterator[tuple[Key, Row]]:
    yield (row["customer"], 1), row


mappers = {"customers*": customers, "orders*": orders}


def group_key(key: Key) -> str:
    return key[0]


def reducer(customer: str, rows: Sequence[Row]) -> Iterator[tuple[None, Row]]:
    city = None
    for row in rows:
        if "city" in row:
            city = row["city"]
        elif city is None:
            context.count("orders_without_customer")
        else:
            yield None, {**row, "city": city}
