"""Batch mappers and reducers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from mapreduce import Job
from mapreduce.protocol import TaskError
from tests.support.engine import emitting, run


def split_words(batch):
    return pc.ascii_split_whitespace(batch["line"]).flatten(), 1


def totals(table):
    summed = table.group_by("key", use_threads=False).aggregate([("value", "sum")])
    return summed["key"], summed["value_sum"]


@pytest.mark.parametrize("memory_bytes", [1 << 10, 1 << 20])
@pytest.mark.parametrize(
    "mapper",
    [{"batch_mapper": split_words}, {"mapper": lambda _, line: [(w, 1) for w in line.split()]}],
)
@pytest.mark.parametrize(
    "reducer",
    [{"batch_reducer": totals}, {"aggregate": "sum"}, {"reducer": lambda k, v: [(k, sum(v))]}],
)
def test_any_mapper_goes_with_any_reducer(mapper, reducer, memory_bytes):
    job = Job(**mapper, **reducer, reducers=2, memory_bytes=memory_bytes)
    assert sorted(run(job, "a b a\nc a\n" * 50).pairs) == [("a", 150), ("b", 50), ("c", 50)]


@pytest.mark.parametrize(
    ("returned", "pairs"),
    [
        (None, []),
        ((["b", "a"], [1, 2.5]), [("a", 2.5), ("b", 1)]),
        ((np.array([2, 1], np.int8), np.array([0.5, 1], np.float32)), [(1, 1.0), (2, 0.5)]),
        ((pa.array([2**64 - 1, 0], pa.uint64()), None), [(0, None), (2**64 - 1, None)]),
        ((pa.array([None, "a"]).dictionary_encode(), (1, 2)), [("a", (1, 2)), (None, (1, 2))]),
        (pa.table({"k": pa.chunked_array([["a"]], pa.large_string()), "v": [[1]]}), [("a", [1])]),
        (((pa.array(["a"]), 7), pa.table({"x": [1]})), [(("a", 7), {"x": 1})]),
        ((pa.table({"a": [1, None], "b": ["x", "y"]}), 0), [((1, "x"), 0), ((None, "y"), 0)]),
        ((pa.array([], pa.string()), 1), []),
        ((pa.array([], pa.float64()), []), []),
        (("all", pa.scalar(3)), [("all", 3)]),
    ],
)
def test_what_a_batch_mapper_may_return(returned, pairs):
    job = Job(batch_mapper=lambda batch: returned, reducers=1)
    assert repr(run(job, "x").pairs) == repr(pairs)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (pa.array([1, 2]), "must return (keys, values)"),
        (([1, 2], [1]), "unequal lengths: [1, 2]"),
        ((pa.array([float("nan")]), 1), "NaN cannot be a key"),
        ((pa.array([[1]]), 1), "Use a tuple"),
    ],
)
def test_what_it_may_not(returned, message):
    with pytest.raises(TaskError) as raised:
        run(Job(batch_mapper=lambda batch: returned, reducers=1), "x")
    assert message in raised.value.fault.message


@pytest.mark.parametrize("split_bytes", [2, 100])
@pytest.mark.parametrize("values", [[1, None, 3], [1, 2.5], [{"a": [1]}, {"a": [2, 3]}], [[], [1]]])
def test_a_batch_reducer_gets_plain_arrow_columns(values, split_bytes):
    mapper, text = emitting([("k", value) for value in values])
    job = Job(mapper, batch_reducer=lambda table: (["k"], [table["value"].to_pylist()]))
    assert run(job, text, split_bytes).pairs == [("k", values)]


def test_values_that_make_no_column_are_refused():
    mapper, text = emitting([("k", "text"), ("k", b"bytes")])
    with pytest.raises(TaskError, match="bytes, str"):
        run(Job(mapper, batch_reducer=totals), text)


def test_a_later_step_maps_batches_of_pairs():
    job = Job(batch_mapper=split_words, aggregate="sum").then(
        batch_mapper=lambda batch: (batch["value"], batch["key"]), descending=True
    )
    assert run(job, "a b b").pairs == [(2, "b"), (1, "a")]
