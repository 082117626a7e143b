"""Partitions, orders and aggregates, against Hadoop's own classes."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from mapreduce.streaming.aggregate import AGGREGATORS
from tests.support.hadoop import HADOOP
from tests.support.key_fields import NUMBERS, in_order, partitions, random_keys

KEYS = random_keys(random.Random(1), 3000)


@pytest.fixture(scope="module")
def ask():
    subprocess.run([HADOOP, "install"], check=True)
    home = os.environ.get("PEER_HOME", f"{os.environ.get('TMPDIR', '/tmp')}/hadoop-peer")
    command = ["java", "-cp", f"{home}/client/*", Path(__file__).with_name("StreamingOracle.java")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as java:

        def ask(verb, options, items):
            print(
                verb, options, ",".join(map(bytes.hex, items)), sep=";", file=java.stdin, flush=True
            )
            return java.stdout.readline().rstrip("\n").split(",")

        yield ask


@pytest.mark.parametrize(
    "options",
    [None, "", "-k1,1", "-k2", "-k1,2", "-k3,3 -k1,1", "-k1.2,1.4", "-k2.2,3.1", "-k3,1", "-k4,5"],
)
def test_partitions(ask, options):
    keys = [*KEYS, b"", b"\t", b"a\t", b"\t\tb", b"solo", b"\xe2\x82", b"x" * 9000]
    expected = ask("hash" if options is None else "partition", options, keys)
    assert partitions(options, keys, 1009) == list(map(int, expected))


@pytest.mark.parametrize(
    "options",
    ["", "-r", "-k2,2n", "-k2nr", "-k1,1r -k2,2n", "-k3,3 -k2,2nr", "-n -k2,2 -k1,1r", "-k1.2,2.1"],
)
def test_no_key_sorts_before_one_that_hadoop_puts_first(ask, options):
    # Hadoop takes 007 to be less than 7, which the manual lists as a difference.
    keys = [key for key, _ in in_order(options, KEYS) if b"\t7\t" not in key]
    verdicts = list(map(int, ask("compare", options, keys)))
    assert [keys[n : n + 2] for n, verdict in enumerate(verdicts) if verdict > 0] == []
    assert min(verdicts) < 0


@pytest.mark.parametrize("name", AGGREGATORS)
def test_aggregates(ask, name):
    cases = [[b"3"], [b"-4", b"10", b"10", b"9"], [b"10000000", b"2345678"]]
    if name == b"DoubleValueSum":
        cases += [[number] for number in [*NUMBERS, b"1e7", b"0.00099", b"1e400"]]
    if name == b"ValueHistogram":
        cases.append([b"a\t5", b"a", b"b\t2", b"c"])
    for values in map(sorted, cases):
        assert [AGGREGATORS[name](values).decode()] == ask(name.decode(), "", values)
