"""Find each city's highest temperature."""

input_format = "jsonl"


def mapper(offset, reading):
    yield reading["city"], float(reading["celsius"])


def reducer(city, temperatures):
    yield city, max(temperatures)


combiner = reducer
