"""Each phase that a user can replace."""

from itertools import count

import pytest

from mapreduce import Input, Job, Step, Top, context
from mapreduce.engine.phases import calls
from tests.support.engine import emitting, run

TEA = "tea milk tea\nbread milk\ntea bread tea\n"


def words(offset, line):
    for word in line.split():
        yield word, 1


def add(key, counts):
    yield key, sum(counts)


def gather(key, values):
    yield key, list(values)


def run_pairs(pairs, reducer=None, options=None, **step):
    mapper, text = emitting(pairs)
    return run(Job(mapper, reducer, **step), text, **options or {})


def test_word_count_and_its_counters():
    lines = dict(zip("abc", TEA.splitlines(), strict=True))
    outcome = run(Job(words, add, combiner=add), lines, output_format="text")
    assert outcome.files == {"part-00000": b"bread\t2\nmilk\t2\ntea\t4\n"}
    assert outcome.counters.pop("shuffle_bytes") > 0
    assert outcome.counters == {
        "map_input_records": 3,
        "map_output_records": 8,
        "combine_input_records": 8,
        "combine_output_records": 6,
        "reduce_input_records": 6,
        "reduce_input_groups": 3,
        "reduce_output_records": 3,
        "output_records": 3,
    }


@pytest.mark.parametrize("split_bytes", range(1, 11))
def test_lines_are_read_once_wherever_splits_end(split_bytes):
    job = Job(lambda offset, line: [(line, offset)], gather)
    files = {"crlf": b"ab\r\ncd\r\nef", "bom": b"\xef\xbb\xbfa\na\n", "none": b"", "one": b"\n"}
    assert run(job, files, split_bytes).pairs == [
        ("", [0]),
        ("a", [0, 5]),
        ("ab", [0]),
        ("cd", [4]),
        ("ef", [8]),
    ]


@pytest.mark.parametrize(
    "step", [{}, {"reducer": add}, {"aggregate": "mean"}, {"partitioner": "ranges", "reducers": 2}]
)
def test_empty_input_succeeds(step):
    assert run(Job(words, **step), "").pairs == []


def test_undecodable_bytes_survive_on_request():
    job = Job(words, add, errors="surrogateescape")
    outcome = run(job, b"caf\xe9\ncaf\xc3\xa9\n", output_format="text")
    assert outcome.files == {"part-00000": b"caf\xc3\xa9\t1\ncaf\xe9\t1\n"}


def test_numbers_sort_as_numbers():
    assert run_pairs([(10, 1), (9, 1), (-2, 1)], add).pairs == [(-2, 1), (9, 1), (10, 1)]


@pytest.mark.parametrize("combiner", [None, add])
@pytest.mark.parametrize("reducers", [1, 3])
@pytest.mark.parametrize("split_bytes", [2, 100])
def test_equal_keys_of_other_types_are_one_group(combiner, reducers, split_bytes):
    pairs = [(key, 1) for key in (1, 1.0, True, "1", ("a", 1), ("a", 1.0))]
    outcome = run_pairs(
        pairs, add, {"split_bytes": split_bytes}, combiner=combiner, reducers=reducers
    )
    assert sorted(map(repr, outcome.pairs)) == ["('1', 1)", "(('a', 1), 2)", "(1, 3)"]


@pytest.mark.parametrize("earlier", [0, 1, 500])
@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: (v,), lambda v: {"v": v}, lambda v: [[v]]])
def test_a_value_is_what_it_was_when_yielded(earlier, wrap):
    def mapper(offset, line):
        yield from [("a", 1)] * earlier
        value = [1]
        yield "b", wrap(value)
        value.append(2)
        yield "b", wrap(value)
        value.clear()

    assert run(Job(mapper, gather), "x").pairs[-1] == ("b", [wrap([1]), wrap([1, 2])])


@pytest.mark.parametrize("odd", [("a", True), ("a", 1.0), (b"a", 1), (None, 2)])
def test_one_odd_pair_among_many_alike_keeps_its_types(odd):
    pairs = [("a", 1)] * 400 + [odd] + [("a", 1)] * 900
    assert repr(run(Job(lambda *_: pairs), "x").pairs) == repr(pairs)


@pytest.mark.parametrize("memory_bytes", [1 << 10, 1 << 20])
def test_values_read_like_a_list_even_from_disk(memory_bytes):
    def reducer(key, v):
        yield sum(v) / len(list(v)), (v[0], v[-1], v[70:73], v[::-50], next(reversed(v)), f"{v}")
        yield v == list(range(100)), v

    outcome = run_pairs([(0, n) for n in range(100)], reducer, memory_bytes=memory_bytes)
    numbers = list(range(100))
    assert outcome.pairs == [
        (49.5, (0, 99, [70, 71, 72], [99, 49], 99, str(numbers))),
        (True, numbers),
    ]


def test_hooks_run_once_in_each_task_and_may_yield():
    job = Job(
        lambda offset, line: None,
        add,
        mapper_setup=lambda: [("setup", 1)],
        mapper_final=lambda: [("final", 1)],
        reducer_setup=lambda: [("header", None)],
        reducer_final=lambda: [("footer", None)],
    )
    assert run(job, {"a": "x\ny\n", "b": ""}).pairs == [
        ("header", None),
        ("final", 2),
        ("setup", 2),
        ("footer", None),
    ]


def test_context(tmp_path):
    def mapper(offset, line):
        context.count("letters", len(line))
        context.status(f"at {line}")
        context.write("long" if len(line) > context.params["limit"] else "short", line, offset)
        yield context.input_file, context.side_file("side.txt").read_text()

    (tmp_path / "side.txt").write_text("shipped")
    job = Job(
        mapper,
        params={"limit": 0},
        files=[tmp_path / "side.txt"],
        named_outputs={"long": "text", "short": "jsonl"},
    )
    outcome = run(job, {"a": "x\nxyz\n", "b": "abcd"}, params={"limit": "2"})
    assert outcome.parts == [[("a", "shipped")] * 2, [("b", "shipped")]]
    assert outcome.counters["letters"] == 8
    assert outcome.statuses == ["at x", "at xyz", "at abcd"]
    long = [data for name, data in outcome.files.items() if name.startswith("long/")]
    assert long == [b"xyz\t2\n", b"abcd\t0\n"]
    assert sum(name.startswith("short/") for name in outcome.files) == 1


def test_slow_job_code_shows_life_after_each_record(monkeypatch):
    monkeypatch.setattr(calls, "monotonic", count().__next__)  # a second passes at every look
    assert run(Job(lambda offset, line: None), "x\n" * 500).reports >= 500


def test_mappers_are_chosen_by_path():
    def tagging(tag):
        return lambda offset, line: [(line, tag)]

    job = Job(tagging("other"), gather, mappers={"*.log": tagging("log"), "old": tagging("old")})
    files = {"/a.log": "k", "/old/b.txt": "k", "/c.txt": "k"}
    assert run(job, files).pairs == [("k", ["log", "old", "other"])]


def test_inputs_with_their_own_mapper_and_format(tmp_path):
    (tmp_path / "a.csv").write_text("word,count\ntea,40\n")
    (tmp_path / "b.txt").write_text("tea tea\n")
    table = Input(
        tmp_path / "a.csv", lambda _, row: [(row["word"], int(row["count"]))], format="csv"
    )
    result = Job(words, add).run([table, tmp_path / "b.txt"], tmp_path / "out", "local")
    assert list(result.records()) == [("tea", "42")]


@pytest.mark.parametrize(
    "step",
    [{"partitioner": lambda word, count: word >= "n", "reducers": 2}, {"partitioner": ["n"]}],
)
def test_words_before_n_go_to_the_first_reducer(step):
    outcome = run(Job(words, add, **step), TEA + "n mzzzzzzzzzz")
    assert outcome.parts == [
        [("bread", 2), ("milk", 2), ("mzzzzzzzzzz", 1)],
        [("n", 1), ("tea", 4)],
    ]


def test_given_ranges_follow_the_order():
    outcome = run_pairs([(n, None) for n in range(6)], partitioner=[4, 1.5], descending=True)
    assert [[key for key, _ in part] for part in outcome.parts] == [[5], [4, 3, 2], [1, 0]]


@pytest.mark.parametrize("order", [{"sort_key": len}, {"comparator": lambda a, b: len(a) - len(b)}])
def test_keys_that_tie_in_a_custom_order_stay_separate_groups(order):
    outcome = run(Job(words, add, **order), "bb a ccc aa bb aa")
    assert outcome.pairs == [("a", 1), ("aa", 2), ("bb", 2), ("ccc", 1)]


def test_a_reducer_reports_its_largest_group():
    hot_key = run(Job(words, add), TEA).results[-1].hot_key
    assert (hot_key.key, hot_key.records) == ("'tea'", 4)


def test_a_chain_writes_only_its_last_step_and_passes_counters_on():
    def counting(word, counts):
        context.count("words")
        yield word, sum(counts)

    def share(word, count):
        yield count, (word, context.counters["words"])

    outcome = run(Job(words, counting, reducers=2).then(share, gather, needs_counters=True), TEA)
    assert list(outcome.files) == ["part-00000"]
    assert [(n, sorted(v)) for n, v in outcome.pairs] == [
        (2, [("bread", 3), ("milk", 3)]),
        (4, [("tea", 3)]),
    ]


def test_a_sampled_step_counts_and_writes_each_record_once():
    def mapper(word, count):
        context.count("seen")
        context.write("copy", word, count)
        yield count, word

    steps = [Step(words, add), Step(mapper, partitioner="ranges", reducers=2, descending=True)]
    outcome = run(Job(steps=steps, named_outputs={"copy": "text"}), TEA)
    assert outcome.pairs == [(4, "tea"), (2, "bread"), (2, "milk")]
    assert outcome.counters["seen"] == outcome.counters["named_output_records"] == 3


def test_aggregates_by_field():
    rows = [("k", {"a": n, "b": n / 2, "unused": None}) for n in (1, 5, 3)]
    outcome = run_pairs(rows, None, {"split_bytes": 4}, aggregate={"a": Top(2), "b": "mean"})
    assert outcome.pairs == [("k", {"a": [5, 3], "b": 1.5})]


@pytest.mark.parametrize("split_bytes", [2, 100])
def test_aggregates_neither_skip_nulls_nor_nan(split_bytes):
    pairs = [("k", (None, value, value, "tb"[value > 1])) for value in (1.0, float("nan"), 2.0)]
    outcome = run_pairs(
        pairs, None, {"split_bytes": split_bytes}, aggregate=("count", "min", "max", "min")
    )
    assert repr(outcome.pairs) == "[('k', (3, nan, nan, 'b'))]"
