"""What scripts receive, and what becomes of the lines that they print."""

import gzip
import json
import random
from pathlib import Path

import pytest

from dfs.settings import Settings
from mapreduce import Job, Step
from mapreduce.streaming import streaming_job

CAT = "-mapper cat -reducer cat"
COMPARE = (
    "-D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator "
    "-D mapred.text.key.comparator.options="
)
BY_FIELDS = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
SUM = """#!/usr/bin/awk -f
BEGIN { FS = OFS = "\\t" }
NR > 1 && $1 != key { print key, sum; sum = 0 }
{ key = $1; sum += $2 }
END { print key, sum }
"""


@pytest.mark.parametrize(
    ("flags", "data", "expected"),
    [
        (CAT, b"solo\n", b"solo\t\n"),
        ("", b"b\t2\na\n", b"a\t\nb\t2\n"),
        (CAT, b"k\tb\nk\tc\nk\ta\n", b"k\ta\nk\tb\nk\tc\n"),
        (CAT, b"\xef\xbb\xbfa\na\n", b"a\t\na\t\n"),
        (CAT, b"caf\xe9\ncaf\xc3\xa9\n\0\n", b"\0\t\ncaf\xc3\xa9\t\ncaf\xe9\t\n"),
        (CAT, b"10\n9\n-2\n", b"-2\t\n10\t\n9\t\n"),
        (f"{CAT} {COMPARE}-k1,1n", b"10\n9\n-2\n", b"-2\t\n9\t\n10\t\n"),
        (CAT, b"", b""),
        ("-mapper 'grep -c x' -D stream.non.zero.exit.is.failure=false", b"", b"0\t\n"),
        ("-mapper cat -reducer NONE", b"b\na\t1\t2", b"b\t\na\t1\t2\n"),
        (r"""-mapper "printf 'c\r\nb\ra'" """, b"x\n", b"a\t\nb\t\nc\t\n"),
        (
            "-D stream.map.output.field.separator=:: -D stream.num.map.output.key.fields=2 "
            "-reducer 'tr \"\\t\" T'",
            b"a::b::c::d\na::b\n",
            b"a::bT\t\na::bTc::d\t\n",
        ),
        (
            "-D stream.reduce.input.field.separator=. -D stream.reduce.output.field.separator=. "
            "-Dstream.num.reduce.output.key.fields=2 -D mapred.textoutputformat.separator=, "
            "-reducer cat",
            b"a\tb.c.d\n",
            b"a.b,c.d\n",
        ),
        (
            "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat -mapper cat "
            "-D key.value.separator.in.input.line=,",
            b"a,1,2\n",
            b"a\t1,2\n",
        ),
        (
            "-reducer aggregate",
            b"LongValueSum:a\t1\nLongValueMax:b\t9\nLongValueMax:b\t10\nLongValueSum:a\t2\n"
            b"UniqValueCount:c\tx\nUniqValueCount:c\ty\nUniqValueCount:c\tx\nDoubleValueSum:d\t2\n",
            b"d\t2.0\nb\t10\na\t3\nc\t2\n",
        ),
    ],
)
def test_lines_become_records_as_in_hadoop(stream, flags, data, expected):
    assert stream(flags, data).parts == {"_SUCCESS": b"", "part-00000": expected}


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_every_line_is_read_once_whatever_the_split_size(stream, size):
    result = stream(f"{CAT} -D mapred.max.split.size={size} --json", b"ab\r\ncd\r\nef")
    assert result.output == b"ab\t\ncd\t\nef\t\n"
    assert json.loads(result.out)["counters"]["map_tasks"] > 2


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", [2, 5, 0]), (f"{BY_FIELDS} -D mapred.text.key.partitioner.options=-k1,1", [6, 0, 2])],
)
def test_keys_go_to_hadoops_partitions(stream, flags, expected):
    keys = ["a", "hello", "café"]
    parts = stream(f"{flags} -numReduceTasks 7", "\n".join(keys)).parts
    assert len(parts) == 8
    assert [parts[f"part-{n:05d}"].decode() for n in expected] == [f"{key}\t\n" for key in keys]


def test_secondary_sort_survives_spills(stream):
    chance = random.Random(1)
    rows = [[chance.randrange(30), chance.randint(-99, 99), chance.random()] for _ in range(20_000)]
    lines = [f"u{user}\t{score}\t{note}" for user, score, note in rows]
    result = stream(
        f"{CAT} -D stream.num.map.output.key.fields=2 {COMPARE}'-k1,1 -k2,2nr' {BY_FIELDS} "
        "-D num.key.fields.for.partition=1 -D mapred.reduce.tasks=2 --memory 512K --json",
        "\n".join(lines),
    )
    parts = [result.parts[f"part-0000{n}"].decode().splitlines() for n in (0, 1)]
    users = [{line.split()[0] for line in part} for part in parts]
    assert all(users) and users[0].isdisjoint(users[1])
    lines.sort(key=lambda line: (line.split()[0], -int(line.split()[1]), line))
    assert parts == [[line for line in lines if line.split()[0] in own] for own in users]
    counters = json.loads(result.out)["counters"]
    assert counters["spills"] > 4
    assert counters["reduce_input_groups"] == len({(user, score) for user, score, _ in rows})


def test_repeated_lines_all_reach_the_reducer_and_the_counters(write):
    write("in", "hot\t1\n" * 400_000 + "cold\t1\nhot\t0\n" * 3)
    job = streaming_job("cat", "uniq -c").run("in", "out", "local")
    counted = [line.split() for line in Path("out/part-00000").read_text().splitlines()]
    assert counted == [["3", "cold", "1"], ["3", "hot", "0"], ["400000", "hot", "1"]]
    assert job.counters["map_output_records"] == job.counters["reduce_input_records"] == 400_006
    assert job.counters["shuffle_bytes"] < 10_000
    assert job.history().attempts[-1].hot_key.records == 400_003


def test_repeated_lines_survive_a_run_without_reducers(write):
    write("in", "a\t1\n" * 3)
    streaming_job("cat", "cat").run("in", "out", "local", reducers=0)
    assert Path("out/part-00000").read_text() == "a\t1\n" * 3


@pytest.mark.parametrize(("flags", "whole"), [("", False), ("-D mapred.map.tasks=1", True)])
def test_a_large_file_is_cut_unless_one_map_task_is_asked_for(stream, flags, whole):
    lines = (b"x" * 999 + b"\n") * 9000
    counts = stream(f"-mapper 'wc -l' {flags}", lines).output.split()
    assert sum(map(int, counts)) == 9000
    assert (len(counts) == 1) == (whole or Settings().host_slots == 1)


def test_a_combiner_shrinks_the_shuffle(stream, write):
    write("sum.awk", SUM)
    result = stream("-combiner sum.awk -reducer sum.awk --json", "b\t1\na\t2\n" * 500)
    assert result.output == b"a\t1000\nb\t500\n"
    assert json.loads(result.out)["counters"]["reduce_input_records"] == 2


@pytest.mark.parametrize(("mapper", "lines"), [("head -1", 1), ("true", 0), ("tail -n +2", 49_999)])
def test_one_process_gets_a_small_file_and_need_not_read_it(stream, mapper, lines):
    assert stream(f"-mapper '{mapper}'", (b"x" * 99 + b"\n") * 50_000).output.count(b"\n") == lines


def test_a_reducer_without_input_prints_nothing(stream):
    flags = "-reducer 'echo total' -numReduceTasks 3"
    assert list(stream(flags, "a\n").parts.values()) == [b"", b"", b"", b"total\t\n"]
    assert list(stream(f"{flags} -lazyOutput").parts) == ["_SUCCESS", "part-00002"]


def test_inputs_are_lists_globs_and_folders(command, write):
    for name in ("a", "b1", "b2", "c1", "c2", "c3", "e", "f", "d/part", "d/_SUCCESS", "d/.notes"):
        write(name, name)
    write("g.gz", gzip.compress(b"g1\n") + gzip.compress(b"g2\n"))
    result = command("streaming -r local -input a,b?,c{1,2} -input d/ --input e f g.gz -output out")
    assert result.output.decode().split() == [
        "a",
        "b1",
        "b2",
        "c1",
        "c2",
        "d/part",
        "e",
        "f",
        "g1",
        "g2",
    ]


def test_subfolders_are_read_only_on_request(stream, write):
    write("in/deep/a", "a\n")
    assert "holds the folder deep" in stream("").err
    assert stream("-D mapreduce.input.fileinputformat.input.dir.recursive=true").output == b"a\t\n"


def test_settings_from_a_file_compress_the_parts(stream, write):
    write(
        "job.xml",
        "<configuration><property><name>mapred.output.compress</name><value>true</value>"
        "</property></configuration>",
    )
    codec = (
        "mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec"
    )
    parts = stream(f"-conf job.xml -D {codec}", "a\t1\n").parts
    assert gzip.decompress(parts["part-00000.gz"]) == b"a\t1\n"


def test_scripts_and_functions_share_a_chain(write):
    write("in", "b a\nb\n")
    write("sum.awk", SUM)
    summing = streaming_job("cat", "sum.awk")
    words = Step(lambda _, line: [(word, 1) for word in line.split()], reducers=2)
    swapping = Step(lambda word, count: [(int(count), word)], reducers=1)
    job = Job(steps=[words, *summing.steps, swapping], files=summing.options.files)
    job.run("in", "out", "local")
    assert Path("out/part-00000").read_text() == "1\ta\n2\tb\n"
