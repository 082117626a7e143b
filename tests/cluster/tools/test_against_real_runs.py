import os
import subprocess
import sys
from pathlib import Path

import fsspec

from tests.support.docs import run_page
from tests.support.tools import job_files, mapreduce


def test_the_manual_is_true(tmp_path, cluster):
    run_page("docs/debugging.md", tmp_path, cluster)


def test_a_trace_ends_as_a_real_run_does_even_if_the_job_hashes_strings():
    files = job_files(
        "def mapper(offset, line):\n    yield line, hash(line)\nreducers = 2", "tea\n"
    )
    assert mapreduce("run", *files, "out", "-r", "local").status == 0
    page = subprocess.check_output(
        [sys.executable, "-m", "mapreduce.cli", "trace", *files],
        env=os.environ | {"PYTHONHASHSEED": "5"},
        text=True,
    )
    parts = sorted(Path("out").glob("part-*"))
    expected = " ".join(f"{part.name} {part.read_text() or '(nothing)'}" for part in parts)
    assert page[page.index("part-00000") :].split() == expected.split()


def test_reads_input_from_the_cluster(cluster, folder):
    with fsspec.open(f"dfs://{folder}/in.txt", "w") as file:
        file.write("tea milk tea\n")
    assert "('tea', 2)" in mapreduce("trace", "wordcount", f"dfs://{folder}/in.txt").out
    assert mapreduce("check", "wordcount", folder, "-r", "cluster").status == 0


def test_a_real_job_with_a_hot_key_is_advised_and_a_tiny_one_is_not():
    source = """
        def mapper(offset, line):
            for number in range(int(line)):
                yield (number if number % 4 == 0 else -1), 1
        def reducer(key, ones):
            yield key, sum(ones)
        reducers = 2
    """
    large = mapreduce("run", *job_files(source, "240000\n"), "large", "-r", "local")
    assert "Advice: Key -1 has 75% of the 240,000 records" in large.err
    tiny = mapreduce("run", *job_files(source, "240\n"), "tiny", "-r", "local")
    assert tiny.status == 0 and "Advice: Key" not in tiny.err
