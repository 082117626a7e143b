"""Whatever the types, no setting changes a result: it is what a dict and `sorted` give."""

import datetime
import gzip
import random
from collections import Counter, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from functools import cmp_to_key
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mapreduce import Job, Step, Top
from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.keys import _ordinal, ordinals
from tests.support.engine import emitting, run

Point = namedtuple("Point", "x y")


@dataclass(frozen=True)
class Box:
    content: object


EDGES = [0, 1, 2**53, 2**63, 2**64, 2**200, 2**1030]
INTEGERS = [sign * edge + step for edge in EDGES for sign in (1, -1) for step in (-1, 0, 1)]
FLOATS = [sign * x for x in (0.0, 1.0, 1.5, 2.0**53, 2.0**63, 2.0**200, 1e999) for sign in (1, -1)]
TEXTS = ["", "1", "a", "a\0", "a\0b", "a\1", "é", "İ", "\udce9", "\ud83d", "\uffff", "\U0001f600"]
BYTES = [b"", b"a", b"a\0", b"\0", b"\xff", b"\0\xff"]
KINDS = [INTEGERS, [-2, 0, 1, 9, 10], FLOATS, TEXTS, TEXTS[:8], BYTES, [None], [True, False]]
KINDS += [[Point(1, "a"), Point(1.0, "a"), (1, "a"), Point(0, None), Point((1,), b"")]]
OBJECTS = [float("nan"), Point(1, [2]), Decimal("1.10"), datetime.date(2020, 1, 2), {1}, 1j]
MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5, 6)
OBJECTS += [MOMENT, MOMENT.replace(tzinfo=datetime.UTC), MOMENT.replace(fold=1), MOMENT.min]
OBJECTS += [Point(1, "b"), Point(None, 2.5), Box(1), Box("a"), Box([1]), Box(MOMENT.max.date())]
OBJECTS += [
    Decimal("-0E+9"),
    Decimal("NaN12"),
    datetime.timedelta.max,
    datetime.timedelta(-1, 2, 3),
]
OBJECTS += [np.float64("-0"), np.float32("0.1"), np.int64(-(2**63)), np.int32(7)]
HOUR = datetime.timedelta(hours=1)
OBJECTS += [MOMENT.min.replace(tzinfo=datetime.timezone(HOUR, name)) for name in ("CET", "WAT")]
FIELD_NAMES = ["a", "b", "(0)", "(pickle)", "", 1, None]

quick = settings(derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
seeds = st.randoms(use_true_random=True)
options = st.fixed_dictionaries(
    {
        "split_bytes": st.sampled_from([50, 150, 1 << 20]),
        "reducers": st.sampled_from([1, 3]),
        "memory_bytes": st.sampled_from([1 << 10, 1 << 12, 1 << 17, 512 << 20]),
    }
)


def maker(rng, is_key, depth=0):
    """A source of items that share a shape, as a job's do, or that mix a few."""
    shape = rng.choice(
        ["atom", "mixture", "tuple"] + ([] if is_key else ["list", "dict", "object"])
    )
    if shape in ("atom", "object") or depth == 3:
        pool = OBJECTS if shape == "object" else rng.choice(KINDS)
        pool = rng.choices(pool, k=rng.choice([1, 3, 30]))
        return lambda: rng.choice(pool)
    parts = [maker(rng, is_key, depth + 1) for _ in range(rng.choice([0, 1, 2, 2, 3, 12 >> depth]))]
    if shape == "mixture" and parts:
        weights = [rng.choice([1, 50]) for _ in parts]
        return lambda: rng.choices(parts, weights)[0]()
    if shape == "list":
        return lambda: [part() for part in parts[:1] * rng.randrange(3)]
    if shape == "dict":
        names = rng.sample(FIELD_NAMES, 2) if rng.random() < 0.3 else "ab"
        return lambda: {name: part() for name, part in zip(names, parts, strict=False)}
    return lambda: tuple(part() for part in parts)


def items(rng, is_key, count):
    first, second = maker(rng, is_key), maker(rng, is_key)
    change = rng.choice([count, rng.randrange(count + 1)])
    return [first() if index < change else second() for index in range(count)]


def some_pairs(rng):
    count = rng.choice([3, 25, 60])
    return list(zip(items(rng, True, count), items(rng, False, count), strict=True))


def rank(key):
    """The documented order: strings, numbers, bytes, tuples, None."""
    if isinstance(key, tuple):
        return 3, list(map(rank, key))
    return {str: 0, bytes: 2, type(None): 4}.get(type(key), 1), key


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return sorted(groups.items(), key=lambda group: rank(group[0]))


def merged(outcome):
    for part in outcome.parts:
        assert part == sorted(part, key=lambda pair: rank(pair[0]))
    return sorted(outcome.pairs, key=lambda pair: rank(pair[0]))


def gather(key, values):
    yield key, values


@settings(quick, max_examples=300)
@given(seeds)
def test_columns_give_back_what_went_in(rng):
    batches = [items(rng, False, rng.choice([1, 20])) for _ in range(rng.choice([1, 2, 10]))]
    column = columns.concat([columns.encode(list(map(columns.snapshot, b))) for b in batches])
    everything = [item for batch in batches for item in batch]
    start = rng.randrange(len(everything))
    assert repr(columns.decode(column[start:])) == repr(everything[start:])


@settings(quick, max_examples=300)
@given(seeds, st.booleans())
def test_ordinals_compare_as_keys_do_whatever_their_column(rng, closed):
    keys = items(rng, True, 30)
    found = ordinals(columns.encode(keys), closed).to_pylist()
    assert found == [_ordinal(key, closed) for key in keys]
    assert len(set(found)) == len(set(keys))
    assert [keys[i] for i in sorted(range(30), key=found.__getitem__)] == sorted(keys, key=rank)


def test_numpys_numbers_are_the_same_keys_as_pythons():
    for kind in (np.int32, np.int64, np.float32, np.float64):
        assert ordinals(columns.encode([kind(-3), kind(7)])) == ordinals(columns.encode([-3, 7]))


@settings(quick, max_examples=50)
@given(seeds, options)
def test_groups_are_those_of_a_dict(rng, options):
    mapper, text = emitting(pairs := some_pairs(rng))
    outcome = run(Job(mapper, gather), text, **options)
    assert repr(merged(outcome)) == repr(grouped(pairs))


@settings(quick, max_examples=25)
@given(seeds, options)
def test_a_combiner_keeps_keys_and_the_order_of_values(rng, options):
    def join(key, lists):
        yield key, [value for values in lists for value in values]

    pairs = some_pairs(rng)
    mapper, text = emitting([(key, [value]) for key, value in pairs])
    outcome = run(Job(mapper, join, combiner=join), text, **options)
    assert repr(merged(outcome)) == repr(grouped(pairs))


@settings(quick, max_examples=15)
@given(seeds)
def test_a_keys_partition_depends_on_its_value_alone(rng):
    def parts(pairs, **options):
        mapper, text = emitting(pairs)
        outcome = run(Job(mapper, aggregate="count"), text, reducers=5, **options)
        return [[key for key, _ in part] for part in outcome.parts]

    pairs = some_pairs(rng)[:25]
    assert parts(pairs) == parts(pairs[::-1], memory_bytes=1024)


@settings(quick, max_examples=50)
@given(seeds, options, st.booleans(), st.sampled_from(["key", "sort_key", "comparator"]))
def test_a_global_sort_is_stable(rng, options, descending, by):
    def compare(left, right):
        return (rank(left) > rank(right)) - (rank(left) < rank(right))

    mapper, text = emitting(pairs := some_pairs(rng)[:40])
    order = {"sort_key": lambda key: (key,), "comparator": compare}
    chosen = {by: order[by]} if by in order else {}
    job = Job(mapper, partitioner="ranges", descending=descending, **chosen)
    expected = sorted(pairs, key=lambda pair: cmp_to_key(compare)(pair[0]), reverse=descending)
    assert repr(run(job, text, **options).pairs) == repr(expected)


@settings(quick, max_examples=25)
@given(seeds, options, st.sampled_from([None, "ranges"]))
def test_secondary_sort(rng, options, partitioner):
    keys = list(zip(items(rng, True, 30), items(rng, True, 30), strict=True))
    mapper, text = emitting(pairs := [(key, index) for index, key in enumerate(keys)])
    job = Job(mapper, gather, group_key=lambda key: key[0], partitioner=partitioner)
    in_order = sorted(pairs, key=lambda pair: rank(pair[0]))
    assert merged(run(job, text, **options)) == grouped((key[0], v) for key, v in in_order)


@settings(quick, max_examples=25)
@given(seeds, options)
def test_aggregates_equal_pythons_own(rng, options):
    # Sums of these are exact, whatever their order.
    pool = rng.choice([INTEGERS[:-6], [2**62, 2**62 + 1], [1, 2.5, -3], [0.0, -0.0], [True, 2]])
    pairs = [(key, rng.choice(pool)) for key in items(rng, True, 40)]
    mapper, text = emitting([(key, (value,) * 6) for key, value in pairs])
    job = Job(mapper, aggregate=("sum", "count", "min", "max", "mean", Top(2)))
    expected = [
        (key, (sum(v), len(v), min(v), max(v), sum(v) / len(v), sorted(v, reverse=True)[:2]))
        for key, v in grouped(pairs)
    ]
    assert repr(merged(run(job, text, **options))) == repr(expected)


@settings(quick, max_examples=20)
@given(seeds, options)
def test_pairs_pass_through_a_chain_unchanged(rng, options):
    mapper, text = emitting(pairs := some_pairs(rng))
    steps = [Step(mapper, reducers=2), Step(needs_counters=True), Step(reducer=gather)]
    assert repr(merged(run(Job(steps=steps), text, **options))) == repr(grouped(pairs))


def sort_input(name):
    rng = random.Random(1)
    numbers = [str(rng.randrange(10**9)) for _ in range(8000)]
    text = "".join(f"{number}\n" for number in numbers).encode()
    pq.write_table(pa.table({"n": numbers}), parquet := BytesIO(), row_group_size=1000)
    contents = {"csv": b"n\n" + text, "gz": gzip.compress(text), "parquet": parquet.getvalue()}
    return sorted(numbers), {f"in.{name}": contents.get(name, text)}


@pytest.mark.parametrize("name", ["lines", "gz", "csv", "parquet"])
def test_sampled_ranges_are_even_and_do_not_depend_on_splits(name):
    numbers, files = sort_input(name)
    job = Job(
        lambda _, record: [(record if isinstance(record, str) else record["n"], None)],
        partitioner="ranges",
        reducers=4,
        input_format="lines" if name == "gz" else name,
    )
    whole = run(job, files)
    assert [key for key, _ in whole.pairs] == numbers
    assert all(1600 < len(part) < 2400 for part in whole.parts)
    assert run(job, files, split_bytes=17_000, memory_bytes=1 << 20).files == whole.files


@pytest.mark.parametrize("output_format", ["text", "jsonl", "csv", "parquet", "typed"])
def test_output_repeats_byte_for_byte(output_format):
    def add(word, counts):
        yield word, sum(counts)

    rng = random.Random(2)
    words = [f"w{rng.randrange(40)}" for _ in range(300)]
    text = "\r\n".join(" ".join(words[i : i + 5]) for i in range(0, 300, 5))

    def mapper(offset, line):
        return [(word, 1) for word in line.split()]

    variants = [
        run(Job(mapper, reducers=2, **how), text, output_format=output_format, **sizes)
        for how in ({"reducer": add}, {"reducer": add, "combiner": add}, {"aggregate": "sum"})
        for sizes in ({}, {"split_bytes": 301, "memory_bytes": 1 << 14})
    ]
    assert all(variant.files == variants[0].files for variant in variants)
    if output_format == "typed":
        assert dict(variants[0].pairs) == Counter(words)
