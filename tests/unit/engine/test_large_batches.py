"""The paths that only thousands of pairs reach."""

import random
from collections import Counter, defaultdict

import pytest

from mapreduce import Job
from tests.support.engine import run

KEYS = {
    "text": lambda n: f"key-number-{n}",
    "tuples": lambda n: (n % 7, str(n)),
    "huge": lambda n: (n - 50) << 70,
    "equal numbers": lambda n: [n // 3, float(n // 3), n // 3 * -1.0][n % 3],
}


def draws(count):
    rng = random.Random(count)
    return [int(rng.paretovariate(0.4)) % 5000 for _ in range(count)]


@pytest.mark.parametrize("memory_bytes", [1 << 19, 512 << 20])
@pytest.mark.parametrize("kind", KEYS)
def test_sorting_keeps_each_pair_and_the_order_of_ties(kind, memory_bytes):
    pairs = [(KEYS[kind](n), row) for row, n in enumerate(draws(12_000))]
    outcome = run(Job(lambda *_: pairs, reducers=1), "x", memory_bytes=memory_bytes)
    assert list(map(repr, outcome.pairs)) == list(map(repr, sorted(pairs, key=lambda p: p[0])))


@pytest.mark.parametrize(
    "value_of", [lambda row: 1, lambda row: None, lambda row: row // 9000, int]
)
def test_a_combiner_sees_every_value_in_order(value_of):
    def join(key, values):
        yield key, " ".join(map(str, values))

    pairs = [(n, value_of(row)) for row, n in enumerate(draws(30_000))]
    expected = defaultdict(list)
    for key, value in pairs:
        expected[key].append(str(value))
    outcome = run(Job(lambda *_: pairs, join, combiner=join), "x", memory_bytes=4 << 20)
    assert outcome.pairs == sorted((key, " ".join(values)) for key, values in expected.items())
    assert outcome.counters["combine_input_records"] == len(pairs)
    assert outcome.counters["combine_output_records"] < len(pairs) / 3


def test_hashing_spreads_keys_evenly():
    job = Job(lambda *_: [(n, 1) for n in range(8000)] + [(str(n), 1) for n in range(8000)])
    for part in run(job, "x", reducers=8).parts:
        assert all(850 < count < 1150 for count in Counter(type(key) for key, _ in part).values())
