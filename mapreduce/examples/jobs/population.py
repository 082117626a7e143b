"""Add up the districts of each city, with a declared aggregate in place of a reducer."""

input_format = "csv"


def mapper(offset, district):
    yield district["city"], int(district["population"])


aggregate = "sum"
