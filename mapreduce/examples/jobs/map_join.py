"""Join orders to customers in the mapper, with no shuffle, which suits one small table.

customers.csv travels with the job as a side file, and each task loads it once.
"""

import csv

from mapreduce import context

input_format = output_format = "csv"
files = ["customers.csv"]
cities = {}


def mapper_setup():
    with open(context.side_file("customers.csv"), encoding="utf-8-sig", newline="") as file:
        cities.update((row["customer"], row["city"]) for row in csv.DictReader(file))


def mapper(offset, order):
    if order["customer"] in cities:
        yield None, {**order, "city": cities[order["customer"]]}
    else:
        context.count("orders_without_customer")
