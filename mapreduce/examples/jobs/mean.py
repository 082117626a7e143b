"""Find each city's mean temperature.

A mean of means is wrong, so the combiner passes on a total and a count.
`aggregate = "mean"` does the same in place of both functions.
"""

input_format = "jsonl"


def mapper(offset, reading):
    yield reading["city"], (float(reading["celsius"]), 1)


def combiner(city, parts):
    totals, counts = zip(*parts, strict=True)
    yield city, (sum(totals), sum(counts))


def reducer(city, parts):
    totals, counts = zip(*parts, strict=True)
    yield city, sum(totals) / sum(counts)
