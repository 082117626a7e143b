"""What a task says when job code or its input is at fault, and how it skips bad records."""

import pickle
import sys
import threading
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from mapreduce import Job, context
from mapreduce.protocol import Position, TaskError
from tests.support.engine import emitting, run

NUMBERS = "".join(f"{number:04}\n" for number in range(3000))


def fault_of(job, inputs="x\n", **options):
    with pytest.raises(TaskError) as raised:
        run(job, inputs, **options)
    return raised.value.fault


def parse(offset, line):
    yield "before", 1
    yield "number", int(line)


def add(key, values):
    yield key, sum(values)


def test_a_mappers_fault_shows_its_own_code_and_the_record():
    fault = fault_of(Job(parse, add), {"/logs/a.txt": "1\nbad\n"})
    assert (fault.phase, fault.position) == ("map", Position("/logs/a.txt", 2))
    assert fault.message.startswith("ValueError: invalid literal")
    assert fault.traceback.count("File ") == 1
    assert __file__ in fault.traceback
    assert 'yield "number", int(line)' in fault.traceback
    assert pickle.loads(fault.evidence) == (2, "bad")


@pytest.mark.parametrize("bad", [0, 15, 16, 80, 1234, 2999])
@pytest.mark.parametrize(
    ("emit", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(0), "SystemExit"),
        (lambda: next(iter(())), "StopIteration"),
        (lambda: [(["a", 1], 1)], "Use a tuple"),
        (lambda: [((1, float("nan")), 1)], "NaN cannot be a key"),
        (lambda: [(np.float64("nan"), 1)], "NaN cannot be a key"),
        (lambda: [(Decimal(1), 1)], "cannot be a key"),
        (lambda: [("k", threading.Lock())], "cannot pickle"),
        (lambda: [("k", 1, 2)], "(key, value) pairs"),
        (lambda: ("word", 1), "(key, value) pairs"),
        (lambda: 5, "(key, value) pairs"),
    ],
)
def test_the_failing_record_is_found_anywhere_in_a_batch(bad, emit, message):
    job = Job(lambda offset, line: emit() if int(line) == bad else [(line, 1)], add)
    fault = fault_of(job, NUMBERS)
    assert message in fault.message
    assert fault.position == Position("in.txt", 5 * bad)


@pytest.mark.parametrize("returned", [("ab", "cd"), ["NY"], {("a", "b"): 1}])
def test_what_only_unpacks_like_pairs_is_refused(returned):
    assert "(key, value) pairs" in fault_of(Job(lambda offset, line: returned)).message


@pytest.mark.parametrize("phase", ["reduce", "combine"])
def test_a_reducers_fault_carries_the_group_as_it_was_given(phase):
    def failing(key, values):
        yield key, 1 / values.pop()

    mapper, text = emitting([("a", 1), ("a", 1), ("b", 5), ("b", 0), ("c", 1)])
    fault = fault_of(Job(mapper, **{phase + "r": failing}), text)
    assert (fault.phase, fault.position) == (phase, Position(key="'b'"))
    assert pickle.loads(fault.evidence) == ("b", [5, 0])


def test_a_group_too_large_to_carry_is_left_behind():
    job = Job(lambda *_: (("k", f"{n:100}") for n in range(5000)), lambda *_: 1 / 0)
    fault = fault_of(job, memory_bytes=1 << 20)
    assert (fault.position.key, fault.evidence) == ("'k'", b"")


@pytest.mark.parametrize(
    ("step", "phase", "message"),
    [
        ({"combiner": lambda k, v: [("other", 1)]}, "combine", "changed the key 'before'"),
        ({"partitioner": lambda k, n: n}, "partition", "numbered 0 to 0"),
        ({"sort_key": lambda k: [k]}, "sort_key", "Use a tuple"),
        ({"group_key": lambda k: k[99]}, "group_key", "IndexError"),
        ({"comparator": lambda a, b: a < b}, "comparator", "not a bool"),
        ({"mapper_setup": lambda: context.params["n"]}, "map", "--param n=VALUE"),
        ({"mapper_final": lambda: context.side_file("f")}, "map", "no side file 'f'"),
        ({"mapper_final": lambda: Path("unshipped").read_text()}, "map", "with --file"),
        ({"mapper_final": lambda: eval("context", {})}, "map", "import context"),
        ({"mapper_final": lambda: context.write("o", 1, 1)}, "map", "no output 'o'"),
        ({"reducer_final": lambda: context.count("c", 0.5)}, "reduce", "Counters hold integers"),
        ({"aggregate": ("sum", "sum")}, "aggregate", "TypeError"),
        ({"reducer": lambda k, v: [("a\tb", 1)]}, "write", "holds the separator"),
        ({"reducer": lambda k, v: [(k, "a\nb")]}, "write", "holds a line end"),
    ],
)
def test_each_phase_takes_the_blame_for_its_own_faults(step, phase, message):
    fault = fault_of(Job(parse, **step), "1\n2\n", output_format="text")
    assert fault.phase == phase
    assert message in fault.message


def test_undecodable_input_names_the_file_the_byte_and_the_option():
    fault = fault_of(Job(parse), b"1\ncaf\xe9\n")
    assert fault.message.startswith("in.txt, byte 5")
    assert "--encoding" in fault.message
    assert not fault.retry


def test_reading_a_counter_too_early_is_an_error():
    def counting(key, values):
        context.count("n")
        yield key, 1

    job = Job(parse, counting).then(lambda key, _: [(key, context.counters["n"])])
    assert "needs_counters=True" in fault_of(job, "1\n").message


def test_skipped_records_are_listed_and_leave_no_pairs():
    outcome = run(Job(parse, add), b"1\nbad\n\xff\n2\n", max_skipped_records=2)
    assert outcome.pairs == [("before", 2), ("number", 3)]
    assert sorted(fault.position.offset for fault in outcome.skipped) == [2, 6]
    assert outcome.counters["skipped_records"] == 2


def test_one_bad_record_too_many_fails_the_task():
    fault = fault_of(Job(parse, add), "a\n1\nb\n", max_skipped_records=1)
    assert "more than the 1 bad" in fault.message
    assert (fault.position.offset, fault.retry) == (4, False)


def test_sampling_skips_no_record_twice():
    job = Job(parse, partitioner="ranges", reducers=2, max_skipped_records=1)
    assert len(run(job, "1\nbad\n").skipped) == 1


def test_a_fault_of_the_job_itself_is_never_skipped():
    job = Job(lambda offset, line: [(line, context.params["missing"])], max_skipped_records=5)
    assert "--param missing" in fault_of(job).message
