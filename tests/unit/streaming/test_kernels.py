"""The kernels against the plainest way to do the same for one line."""

import random
import re
from fractions import Fraction
from hashlib import md5

import pyarrow as pa
import pytest

from dfs.errors import InvalidError
from mapreduce.streaming.columns.hashing import md5_partitions
from mapreduce.streaming.columns.lines import cut_pairs
from mapreduce.streaming.scripts.script import split_command
from tests.support.key_fields import WORDS, fields, in_order, partitions, random_keys


def number(key):
    return Fraction(re.match(r"-?[\d.]+", key.split(b"\t")[1].decode())[0])


def java_partition(data, start, count):
    for byte in memoryview(data).cast("b"):
        start = 31 * start + byte
    return (start & 0x7FFFFFFF) % count


@pytest.mark.parametrize("separator", [b"\t", b"aa", b"ab\t"])
@pytest.mark.parametrize("key_fields", [1, 2, 3])
def test_lines_are_cut_at_the_nth_separator(separator, key_fields):
    chance = random.Random(1)
    lines = [bytes(chance.choices(b"aab\t\0", k=chance.randrange(14))) for _ in range(2000)]
    pairs = cut_pairs(b"\n".join([*lines, b""]), separator, key_fields)
    parts = [line.split(separator) for line in lines]
    assert pairs["key"].to_pylist() == [separator.join(part[:key_fields]) for part in parts]
    assert pairs["value"].to_pylist() == [separator.join(part[key_fields:]) for part in parts]


@pytest.mark.parametrize("count", [1, 40, 1500])
@pytest.mark.parametrize(
    ("options", "criteria"),
    [
        ("", []),
        ("-r", [(bytes, True)]),
        ("-k2,2n", [(number, False)]),
        ("-k 1,1r -k2nr,2", [(lambda key: key.split(b"\t")[0], True), (number, True)]),
        ("-k3 -k2,2n -r", [(lambda key: key.split(b"\t")[2], True), (number, False)]),
        ("-k1.2,1.3", [(lambda key: key[1:3], False)]),
    ],
)
def test_pairs_sort_by_fields_then_key_then_value(options, criteria, count):
    chance = random.Random(count)
    keys, values = random_keys(chance, count), chance.choices(WORDS, k=count)
    expected = sorted(zip(keys, values, strict=True))
    for criterion, reverse in reversed(criteria):
        expected.sort(key=lambda pair, criterion=criterion: criterion(pair[0]), reverse=reverse)
    assert in_order(options, keys, values) == expected


def test_a_missing_field_sorts_first_and_a_word_counts_as_zero():
    keys = [b"z", b"y\t-1", b"x\tword", b"w\t1"]
    assert [key for key, _ in in_order("-k2,2n", keys[::-1])] == keys
    assert [key for key, _ in in_order("-k2,2nr", keys)] == keys[::-1]


def test_partitions_follow_the_formulas():
    keys = [*random_keys(random.Random(1), 500), b"", b"\x80" * 5000]
    assert partitions(None, keys, 1009) == [java_partition(key, 1, 1009) for key in keys]
    chosen = [key.decode(errors="replace").encode().split(b"\t") for key in keys]
    expected = [java_partition(b"".join(parts[2:] + parts[:1]), 0, 1009) for parts in chosen]
    assert partitions("-k3 -k1,1", keys, 1009) == expected
    digests = [int(md5(word).hexdigest(), 16) % 499 for word in WORDS]
    assert md5_partitions(pa.array([word + b"\t" for word in WORDS]), 499).tolist() == digests


@pytest.mark.parametrize("options", ["-k0", "-k1.0", "-k1,2x", "-k", "-f", "k1"])
def test_options_that_hadoop_lacks_are_refused(options):
    with pytest.raises(InvalidError, match="counting from 1"):
        fields(options)


def test_commands_split_at_spaces_and_quotes():
    words = split_command("""awk  -F'\\t' '{ print "a b" }' "it's" ''""", "mapper")
    assert words == ("awk", "-F", "\\t", '{ print "a b" }', "it's")
