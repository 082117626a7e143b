"""Join orders to customers in the reducer, which suits two large tables.

The key is (customer, rank). Grouping by the customer alone, while sorting by both, brings a
customer's own row to the reducer ahead of the orders.
"""

from mapreduce import context

input_format = output_format = "csv"


def customers(offset, row):
    yield (row["customer"], 0), row


def orders(offset, row):
    yield (row["customer"], 1), row


mappers = {"customers*": customers, "orders*": orders}


def group_key(key):
    return key[0]


def reducer(customer, rows):
    city = None
    for row in rows:
        if "city" in row:
            city = row["city"]
        elif city is None:
            context.count("orders_without_customer")
        else:
            yield None, {**row, "city": city}
