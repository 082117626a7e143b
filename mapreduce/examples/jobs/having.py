"""Group orders by customer and keep the large totals, as GROUP BY with HAVING does.

SELECT customer, COUNT(*) AS orders, SUM(amount) AS total FROM orders
WHERE amount >= 10 GROUP BY customer HAVING total > :above
"""

from mapreduce import context

input_format = output_format = "csv"
params = {"above": 1200}


def mapper(offset, order):
    amount = int(order["amount"])
    if amount >= 10:  # WHERE
        yield int(order["customer"]), amount  # GROUP BY


def reducer(customer, amounts):
    row = {"customer": customer, "orders": len(amounts), "total": sum(amounts)}  # SELECT
    if row["total"] > int(context.params["above"]):  # HAVING
        yield None, row
