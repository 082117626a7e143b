from pathlib import Path

import pytest

from mapreduce.examples import listing
from mapreduce.tools import trace
from tests.support.examples import sample
from tests.support.tools import job_files, mapreduce


def titles(said):
    return [line.split(". ")[1].split(":")[0] for line in said.out.split("\n\n")]


@pytest.mark.parametrize("name", [example.name for example in listing()])
def test_traces_every_example(name, tmp_path):
    path, needed = sample(name, tmp_path / "in")
    files = (f"--file={file}" for file in needed.get("files", []))
    params = ["--param=rounds=4"] if name == "pagerank" else []
    said = mapreduce("trace", name, path, "--limit=2", *params, *files)
    assert (said.status, said.err) == (0, "")
    assert titles(said)[:2] == ["Splits", "Records" + " of step 1" * ("of step" in said.out)]
    assert titles(said)[-1] == "Result"
    if name == "pagerank":
        rounds = [title for title in titles(said) if title.startswith("Reduce output of step 2")]
        assert [title.split(", ")[1] for title in rounds] == ["round 1", "round 4"]


def test_follows_a_group_key_to_output_with_another_key():
    source = """
        def mapper(offset, line):
            name, time = line.split()
            yield (int(name), int(time)), time
        def group_key(key):
            return key[0]
        def reducer(name, times):
            yield None, "+".join(times)
    """
    said = mapreduce("trace", *job_files(source, "7 3\n8 2\n7 1\n8 4\n"), "--key", "7")
    assert "task 1 in.txt (8, '7 1')" in said.lines
    assert "task 0 ((7, 3), '3')" in said.lines
    assert "7: ['1', '3']" in said.out and "(None, '1+3')" in said.out
    assert "2+4" not in said.out and "(8, 2)" not in said.out


def test_a_large_input_needs_a_key(monkeypatch):
    monkeypatch.setattr(trace, "MAX_WHOLE_BYTES", 100)
    Path("in.txt").write_text("tea milk\n" * 1000)
    assert "--key" in mapreduce("trace", "wordcount", "in.txt").err
    for job in ("wordcount", "wordcount_columns"):
        said = mapreduce("trace", job, "in.txt", "--key=tea", "--limit=2")
        assert "task 0 ('tea', 1) ('tea', 1) and 998 more" in said.lines
        assert said.lines[-1] == "reducer 0 ('tea', 1000)"
    said = mapreduce("trace", "wordcount", "in.txt", "--key=coffee")
    assert said == (1, "", "No phase of the job has the key 'coffee'.\n")


def test_a_failing_job_shows_the_phases_before_and_its_traceback():
    source = "def reducer(key, values):\n    yield key, 1 / 0"
    said = mapreduce("trace", *job_files(source, "tea\n"))
    assert said.status == 1
    assert "0: ['tea']" in said.out
    assert "1 / 0" in said.err and "reduce phase at key 0: ZeroDivisionError" in said.err


def test_text_cannot_drive_the_terminal_and_nothing_is_written(tmp_path):
    source = "def mapper(offset, line):\n    print(line)\n    yield line, line"
    said = mapreduce("trace", *job_files(source, "\x1b[2J\u202e\n"))
    assert titles(said)[-2:] == ["Result", "Printed"]
    assert said.lines[-1] == r"log \x1b[2J\u202e"
    assert said.out.replace("\n", "").isprintable()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "job.py"]
