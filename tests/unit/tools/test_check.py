import random
from pathlib import Path

import pytest

from mapreduce.examples import listing
from mapreduce.tools.check import experiments, sample
from mapreduce.tools.check.comparing import agree
from mapreduce.tools.check.search import shrink
from tests.support.examples import sample as example_input
from tests.support.tools import job_files, mapreduce

READINGS = "a 1\nb 5\na 2\nc 7\nb 5\na 9\nc 8\nb 5\n"
MAPPER = """
def mapper(offset, line):
    city, reading = line.split()
    yield city, float(reading)
"""
SUM = "def reducer(city, readings):\n    yield city, sum(readings)\n"
MEAN = "def reducer(city, readings):\n    yield city, sum(readings) / len(readings)\n"
FIRST = "def reducer(city, readings):\n    yield city, readings[0]\n"


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(experiments, "SHRINK_S", 600)
    monkeypatch.setattr(sample, "MAX_MAP_S", 600)


def check(source, text=READINGS, *options):
    return mapreduce("check", *job_files(source, text), *options)


def findings(said):
    assert said.status == 1, said
    return [line for line in said.lines if line.startswith("The ")]


@pytest.mark.parametrize("name", [example.name for example in listing()])
def test_is_quiet_on_every_example(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MAX_PAIRS", 3000)
    path, needed = example_input(name, tmp_path / "in")
    said = mapreduce("check", name, path, *(f"--file={file}" for file in needed.get("files", [])))
    assert (said.status, said.err) == (0, ""), said.out
    assert said.out.startswith("No problem found")


def test_finds_a_mean_of_means_in_three_values():
    said = check(MAPPER + MEAN + "combiner = reducer")
    assert findings(said) == ["The combiner changes the answer."]
    assert said.lines[1:5] == [
        "map output ('a', 1.0) ('a', 2.0) ('a', 9.0)",
        "answer with no combiner ('a', 4.0)",
        "combined in two tasks ('a', 1.5) ('a', 9.0)",
        "answer from that ('a', 5.25)",
    ]


def test_finds_a_combiner_that_is_right_only_once():
    source = """
def mapper(offset, line):
    yield line[0], 1
def combiner(key, ones):
    yield key, len(ones)
"""
    said = check(source + SUM)
    assert findings(said) == ["The combiner changes the answer."]
    assert "combined in two passes" in said.out


def test_finds_a_combiner_that_the_reducer_cannot_do_without():
    source = """
def combiner(city, readings):
    yield city, (sum(readings), len(readings))
def reducer(city, parts):
    yield city, sum(total for total, _ in parts)
"""
    said = check(MAPPER + source, "a 1\na 2\n")
    assert findings(said) == ["The combiner changes the answer."]
    assert said.lines[2].startswith("answer with no combiner fails in reduce: TypeError")


def test_a_reducer_may_depend_on_order_only_if_the_job_says_so():
    said = check(MAPPER + FIRST)
    assert findings(said) == ["The reducer depends on the order of its values."]
    assert said.lines[1].count("(") == 2
    assert check(MAPPER + FIRST + "needs_order = True").status == 0


def test_the_index_example_is_quiet_only_because_it_says_so():
    source = next(example for example in listing() if example.name == "index").path.read_text()
    said = check(source + "needs_order = False\n", "tea\nmilk\ntea\n")
    assert findings(said) == ["The reducer depends on the order of its values."]


@pytest.mark.parametrize("value", ["random.random()", "time.time()", "uuid.uuid4().hex"])
def test_finds_a_mapper_that_is_not_deterministic_in_one_record(value):
    said = check(f"import random, time, uuid\ndef mapper(offset, line):\n    yield line, {value}")
    assert findings(said) == ["The mapper is not deterministic."]
    assert said.lines[1].count("(") == 1


def test_finds_a_batch_mapper_that_is_not_deterministic():
    source = """
import numpy
def batch_mapper(batch):
    return batch["line"], numpy.random.rand(len(batch))
aggregate = "sum"
"""
    assert findings(check(source)) == ["The mapper is not deterministic."]


@pytest.mark.parametrize(
    "choice, text",
    [
        ("next(turns)", "'a'\n'b'\n'c'\n"),
        ("random.randrange(count)", "".join(f"{number}\n" for number in range(16))),
        ("len(str(key))", "1\n1.0\n"),
    ],
)
def test_finds_a_partitioner_that_separates_equal_keys(choice, text):
    source = f"""
import itertools, random
turns = itertools.count()
def mapper(offset, line):
    yield eval(line), 1
def partitioner(key, count):
    return {choice} % count
"""
    assert findings(check(source, text)) == ["The partitioner separates equal keys."]


def test_finds_state_that_a_split_would_lose_even_in_a_module_beside_the_job():
    Path("state.py").write_text("seen = []")
    source = """
import state
def mapper(offset, line):
    state.seen.append(line)
    yield len(state.seen), line
"""
    said = check(source)
    assert findings(said) == ["The mapper depends on how the input is split."]
    assert said.lines[1].count("(") == 2


def test_names_the_step_of_a_chain_and_looks_inside_loops():
    steps = """
from mapreduce import Loop, Step
steps = [Step(mapper), Loop(Step(reducer=reducer, combiner=reducer), until="none")]
"""
    assert findings(check(MAPPER + MEAN + steps)) == ["The combiner of step 2 changes the answer."]


@pytest.mark.parametrize(
    "answer", ["sum(v)", "round(sum(v) / len(v), 1)", "f'{sum(v)} C'", "sum(v) == 0"]
)
def test_tolerates_the_rounding_of_floats(answer):
    rng = random.Random(1)
    text = "".join(f"{n // 4} {rng.randint(-9, 9) / 10}\n" for n in range(600))
    assert check(MAPPER + f"def reducer(k, v):\n    yield k, {answer}", text).status == 0


def test_a_mapper_may_change_its_record_and_values_may_be_objects():
    source = """
input_format = "jsonl"
class Reading:
    def __init__(self, number):
        self.number = number
def mapper(offset, row):
    print(row)
    yield row.pop("city"), Reading(row.pop("n"))
def reducer(city, readings):
    yield city, sum(reading.number for reading in readings)
"""
    said = check(source, '{"city": "a", "n": 1}\n{"city": "a", "n": 2}\n')
    assert said == (0, "No problem found in a sample of 2 records.\n", "")


def test_samples_a_large_input_from_end_to_end(monkeypatch):
    monkeypatch.setattr(sample, "MAX_RECORDS", 40)
    text = "a 1\n" * 100_000
    assert "sample of 40 records" in check(MAPPER + FIRST, text).out
    assert findings(check(MAPPER + FIRST, text + "b 1\nb 2\n" * 20_000))


def test_a_job_that_fails_or_has_no_records_does_not_pass():
    said = check(MAPPER, "a 1\nbad\n")
    assert said.status == 1
    assert "line.split()" in said.err and "in.txt, byte 4: ValueError" in said.err
    assert check(MAPPER, "a 1\nbad\n", "--max-skipped-records", 1).status == 0
    assert "no records" in check(MAPPER, "").err


def test_agreement_ignores_order_and_last_bits_only():
    assert agree([("a", 0.1 + 0.2), ("b", {1: 2, 3: 4})], [("b", {3: 4, 1: 2}), ("a", 0.3)])
    assert not agree([("a", 0.3)], [("a", 0.3001)])
    assert not agree([("a", 10**18)], [("a", 10**18 + 1)])
    assert not agree([("a", "10.0.0.1")], [("a", "10.0.0.10")])
    assert not agree([("a", 1), ("a", 1), ("b", 1)], [("a", 1), ("b", 1), ("b", 1)])


def test_shrinking_leaves_nothing_that_is_not_needed():
    def test(items):
        return {3, 500, 997} <= set(items)

    assert shrink(list(range(1000)), True, test, float("inf"))[0] == [3, 500, 997]
    assert len(shrink(list(range(1000)), True, test, 0)[0]) == 1000
