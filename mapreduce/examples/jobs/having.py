"""Group orders by customer and keep the large totals, as GROUP BY with HAVING does.

SELECT customer, COUNT(*) AS orders, SUM(amount) AS total FROM orders
WHERE amount >= 10 GROUP BY customer HAVING total > :above
"""

from collections.abc import Iterator, Sequence

from mapreduce import context

input_format = output_format = "csv"
params = {"above": 1200}


def mapper(offset: int, order: dict[str, str]) -> Iterator[tuple[int, int]]:
    amount = int(order["amount"])
    if amount >= 10:  # WHERE
        yield int(order["customer"]), amount  # GROUP BY


def reducer(customer: int, amounts: Sequence[int]) -> Iterator[tuple[None, dict[str, int]]]:
    row = {"customer": customer, "orders": len(amounts), "total": sum(amounts)}  # SELECT
    if row["total"] > context.params["above"]:  # HAVING
        yield None, row
