"""Formats and result objects through whole jobs, and the manual's pages about them."""

import bz2
import gzip
import lzma
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dfs.errors import InvalidError
from mapreduce import Input, Job, JobError, context
from mapreduce.formats import Csv
from mapreduce.runners.local import LocalRunner
from tests.support.cluster_jobs import Gate, output_of, word_count
from tests.support.docs import run_page
from tests.support.examples import files_of


def named(offset, line):
    yield context.input_file.rpartition("/")[2], line


def test_folders_globs_hidden_names_and_compression(client, folder):
    files = {
        "a/plain": b"\xef\xbb\xbf1\r\n",
        "a/_SUCCESS": b"no",
        "a/.notes": b"no",
        "a/empty": b"",
        "a/5% ü:x": b"2",
        "b/x.gz": gzip.compress(b"3\n") + gzip.compress(b"4\n"),
        "b/x.bz2": bz2.compress(b"5"),
        "b/x.xz": lzma.compress(b"6"),
        "b/x.zst": pa.compress(b"7", "zstd", asbytes=True),
        "b/unmatched": b"no",
    }
    for name, data in files.items():
        client.write(f"{folder}/{name}", data)
    job = Job(named).run([f"{folder}/a/", f"{folder}/?/x.*"], f"{folder}/out")
    assert list(job.records()) == [
        *[("5% ü:x", "2"), ("plain", "1"), ("x.bz2", "5"), ("x.gz", "3")],
        *[("x.gz", "4"), ("x.xz", "6"), ("x.zst", "7")],
    ]
    assert job.counters["map_tasks"] == 1


def test_quoted_line_ends_across_blocks(client, folder):
    client.write(f"{folder}/in", b'n,text\r\n1,"x\n2,y"\r\n3,z\r\n', block_size_bytes=3)
    job = Job(lambda _, row: [(row["n"], row["text"])], input_format="csv", output_format="jsonl")
    done = job.run(f"{folder}/in", f"{folder}/out", split_bytes=3)
    assert list(done.records()) == [("1", "x\n2,y"), ("3", "z")]


def test_each_input_has_its_own_format_and_mapper(tmp_path):
    (tmp_path / "a").write_text("name;n\ntea;1\n")
    (tmp_path / "b").write_text('{"what": "tea", "count": 20}\n')
    pq.write_table(pa.table({"k": ["tea", "milk"], "v": [300, 4]}), tmp_path / "c")
    inputs = [
        Input(tmp_path / "a", lambda _, r: [(r["name"], int(r["n"]))], format=Csv(";")),
        Input(tmp_path / "b", lambda _, r: [(r["what"], r["count"])], format="jsonl"),
        Input(tmp_path / "c", lambda _, r: [(r["k"], r["v"])], format="parquet"),
    ]
    job = Job(aggregate="sum").run(inputs, tmp_path / "out", "local")
    assert dict(job.records()) == {"milk": "4", "tea": "321"}


@pytest.mark.parametrize(
    ("name", "compression"),
    [("csv", "bzip2"), ("tsv", None), ("jsonl", "zstd"), ("parquet", None), ("typed", "gzip")],
)
def test_awkward_text_survives_each_format_on_both_runners(
    name, compression, client, folder, tmp_path
):
    pairs = [("a\tb", 'line\n"two",\r'), ("é", " ")]
    (tmp_path / "in").write_text("x")
    job = Job(lambda *_: pairs, reducers=2, output_format=name, compression=compression)
    stored = job.run(f"file://{tmp_path}/in", f"{folder}/out")
    local = job.run(tmp_path / "in", tmp_path / "out", "local")
    assert output_of(client, f"{folder}/out") == files_of(local)
    assert sorted(stored.records()) == pairs

    def mapper(key, row):
        yield (key, row) if name == "typed" else (row["key"], row["value"])

    after = Job(mapper, input_format=name, output_format="typed").run(stored.output, f"{folder}/2")
    assert sorted(after.records()) == pairs


def test_text_output_refuses_what_would_become_another_record(tmp_path):
    (tmp_path / "in").write_text("x")
    with pytest.raises(JobError, match="line end"):
        Job(lambda *_: [("a", "1\nb\t2")]).run(tmp_path / "in", tmp_path / "out", "local")
    assert os.listdir(tmp_path) == ["in"]


def test_result_has_counters_timings_logs_and_records(tmp_path):
    (tmp_path / "in").write_text("b a\nb\n")
    job = word_count(print, output_format="typed").run(tmp_path / "in", tmp_path / "out", "local")
    assert list(job.records()) == [("a", 1), ("b", 2)]
    assert job.counters["map_input_records"] == 2 and job.skipped == []
    assert 0 < job.timings["map"] + job.timings["reduce"] <= job.timings["total"]
    assert list(job.logs().values()) == ["0\n4\n"]


def test_local_jobs_share_slots_and_a_timeout_leaves_them_running(tmp_path):
    (tmp_path / "in").write_text("a\n" * 4)
    gate, runner = Gate(tmp_path), LocalRunner(slots=2)
    slow = word_count(gate.hold).submit(tmp_path / "in", tmp_path / "slow", runner)
    try:
        assert word_count().run(tmp_path / "in", tmp_path / "quick", runner).state == "succeeded"
        with pytest.raises(TimeoutError):
            slow.wait(0.05)
    finally:
        gate.open()
    assert list(slow.records()) == [("a", "4")]


def test_script_stays_until_its_local_job_ends(tmp_path):
    (tmp_path / "in").write_text("a\n")
    script = "import mapreduce; mapreduce.Job().submit('in', 'out', 'local')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "part-00000").read_text() == "0\ta\n"


@pytest.mark.parametrize("output", ["data", "link", ".", "work"])
def test_output_never_replaces_the_input_or_the_working_folder(output, tmp_path, monkeypatch):
    for name in ("data", "work"):
        (tmp_path / name).mkdir()
    (tmp_path / "data" / "in").write_text("a")
    (tmp_path / "link").symlink_to("data")
    monkeypatch.chdir(tmp_path / "work")
    with pytest.raises(InvalidError, match=r"destroy the input|working folder"):
        Job().run("../data/in", tmp_path / output, "local", overwrite=True)


def test_odd_names_on_disk_are_taken_literally(tmp_path):
    names = sorted(["x", "x::y", "[x]", "*", "a%20b", "a b", "a#b?c", "ü"])
    (tmp_path / "in").mkdir()
    for number, name in enumerate(names):
        (tmp_path / "in" / name).write_text(str(number))
    job = Job(named).run(tmp_path / "in", tmp_path / "o[u]::t", "local")
    assert list(job.records()) == [(name, str(number)) for number, name in enumerate(names)]
    assert sorted(os.listdir(tmp_path)) == ["in", "o[u]::t"]


def test_output_that_cannot_be_made_is_refused_before_the_job_starts(tmp_path):
    (tmp_path / "in").write_text("a")
    with pytest.raises(InvalidError, match="not a folder"):
        Job().submit(tmp_path / "in", tmp_path / "in" / "deep" / "out", "local")


@pytest.mark.parametrize("page", ["formats", "examples", "running-jobs"])
def test_manual(page, cluster, tmp_path):
    run_page(f"docs/{page}.md", tmp_path, cluster)
