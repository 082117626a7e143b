"""Awkward keys for the tests of sorting and partitioning by key fields."""

import pyarrow as pa

from mapreduce.engine.columnar.pairs import pairs_of
from mapreduce.streaming.columns.hashing import hadoop_partitions
from mapreduce.streaming.key_specs import KeyFields, parse_specs
from mapreduce.streaming.phases import LineOrder

NUMBERS = [
    b"0",
    b"-0",
    b"7",
    b"007",
    b"10",
    b"-2",
    b"-10",
    b"1.5",
    b"1.25",
    b"-1.5",
    b".5",
    b"2e-05",
]
NUMBERS += [b"9007199254740993", b"9007199254740992", b"-0.001"]
WORDS = [b"a", b"ab", b"a\0", b"B", "é".encode(), "😀".encode(), b"\xff", b"long/prefix/" * 3]


def random_keys(chance, count):
    """A word, a number and a word."""
    return [b"\t".join(map(chance.choice, (WORDS, NUMBERS, WORDS))) for _ in range(count)]


def fields(options):
    return KeyFields(parse_specs(options, "options"))


def in_order(options, keys, values=None):
    order = LineOrder(fields(options))
    values = values or [b""] * len(keys)
    pairs = order.prepare(pairs_of(pa.array(keys), pa.array(values)), None)
    rows = order.sort(pairs, None).tolist()
    places = [order.at(pairs, row, None) for row in rows]
    assert places == sorted(places), "merging would disagree with sorting"
    return [(keys[row], values[row]) for row in rows]


def partitions(options, keys, count):
    by = None if options is None else fields(options)
    return hadoop_partitions(pa.array(keys), by, count).tolist()
