import random

import numpy as np
import pyarrow as pa
import pytest

from mapreduce.engine.columnar import hashing, words
from mapreduce.engine.columnar.kernels import sort_codes, sort_rows

SHAPES = {
    "random": lambda rng: rng.randbytes(10),
    "few": lambda rng: b"k%d" % rng.randrange(50),
    "skewed": lambda rng: b"word-%d" % int(rng.paretovariate(0.2) % 10**12),
    "zeros and empties": lambda rng: bytes(rng.choices(b"\0\0\xff", k=rng.randrange(14))),
    "shared prefix": lambda rng: b"https://example.org/some/path/%d" % rng.randrange(10**6),
    "several prefixes": lambda rng: bytes([rng.randrange(4)]) * 70 + b"%d" % rng.randrange(10**5),
    "all equal": lambda rng: b"same old key",
    "all empty": lambda rng: b"",
}


def column_of(items):
    return pa.array([b"before", *items], pa.binary())[1:]


def expected_groups(items):
    firsts = {}
    for row, item in enumerate(items):
        firsts.setdefault(item, (len(firsts), row))
    return [firsts[item][0] for item in items], [row for _, row in firsts.values()]


@pytest.mark.parametrize("count", [1, 700, 9000])
@pytest.mark.parametrize("shape", SHAPES)
def test_sorting_and_grouping_agree_with_python(shape, count, monkeypatch):
    monkeypatch.setattr(words, "CACHED_ROWS", 500)
    monkeypatch.setattr(hashing, "PROBED_ROWS", 200)
    rng = random.Random(count)
    items = [SHAPES[shape](rng) for _ in range(count)]
    assert sort_rows(column_of(items)).tolist() == sorted(range(count), key=items.__getitem__)
    groups, firsts = hashing.number_groups(column_of(items))
    assert (groups.tolist(), firsts.tolist()) == expected_groups(items)


@pytest.mark.parametrize("step", [1, -1])
def test_keys_with_one_hash_stay_apart(step, monkeypatch):
    monkeypatch.setattr(words, "CACHED_ROWS", 4)
    twins = [b"abcdefg\x0f", b"abcdefg"][::step]
    assert len(set(hashing.hashes(column_of(twins)))) == 1
    items = [*twins, b"x", b"y", b"z", *twins]
    groups, firsts = hashing.number_groups(column_of(items))
    assert (groups.tolist(), firsts.tolist()) == expected_groups(items)


@pytest.mark.parametrize("limit", [3, 256, 257, 2**31])
def test_codes_sort_stably(limit):
    codes = np.random.default_rng(1).integers(limit, size=5000).repeat(2)
    assert sort_codes(codes).tolist() == sorted(range(len(codes)), key=codes.__getitem__)
