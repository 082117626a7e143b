import json
from pathlib import Path

import pytest

from mapreduce import Input, Job, JobError
from tests.support.tools import job_files, mapreduce

WORDS = "def mapper(offset, line):\n    yield line[0], int(line[2:])\n"
TEXT = "a 1\nb 2\nb 0\na 3\n"

# A job that fails, what to type at pdb, and what pdb answers.
FAILURES = {
    "mapper": (
        "def mapper(offset, line):\n    number = int(line[2:])\n    yield line, 1 / number",
        "p offset, line, number",
        "(8, 'b 0', 0)",
    ),
    "combiner": (
        WORDS + "def combiner(key, values):\n    yield key, 1 / values.pop()",
        "p key, values",
        "('b', [2])",
    ),
    "reducer under a secondary sort": (
        """
def mapper(offset, line):
    yield (line[0], int(line[2:])), int(line[2:])
def group_key(key):
    return key[0] * 2
def reducer(key, values):
    yield key, 1 / values[0]
""",
        "p key, values",
        "('bb', [0, 2])",
    ),
    "later mapper that reads counters": (
        WORDS
        + """
from mapreduce import Step, context
def add(key, values):
    context.count("keys")
    yield key, sum(values)
def third(key, total):
    yield key, total
def fourth(key, total):
    yield key, 1 / (total - context.counters["keys"])
steps = [Step(mapper, add), Step(third, needs_counters=True), Step(fourth)]
""",
        "p key, total, context.counters['keys']",
        "('b', 2, 2)",
    ),
}
FAILURES_WITHOUT_A_RECORD = {
    "batch mapper": ("def batch_mapper(batch):\n    raise KeyError", "p len(batch) * 100", "400"),
    "partitioner": (WORDS + "def partitioner(key, n):\n    return {'a': 0}[key]", "p key", "'b'"),
    "state": (
        "seen = []\ndef mapper(offset, line):\n    seen.append(offset)\n    assert len(seen) < 3",
        "p seen",
        "[0, 4, 8]",
    ),
}


def failed(*arguments):
    said = mapreduce("run", *arguments, "--max-attempts=1", "--json")
    assert said.status == 1, said
    return json.loads(said.out)["id"]


def failed_locally(source):
    return failed(*job_files(source, TEXT), "out", "-r", "local")


@pytest.mark.parametrize("case", FAILURES)
def test_replays_the_record_without_the_job_file_or_the_input(case):
    source, typed, answer = FAILURES[case]
    job_id = failed_locally(source)
    Path("job.py").unlink()
    Path("in.txt").unlink()
    said = mapreduce("debug", job_id, typed=f"{typed}\nq\n")
    assert said.status == 0, said
    assert f"(Pdb) {answer}\n" in said.out
    assert "\n-> yield" in said.out


@pytest.mark.parametrize("case", FAILURES_WITHOUT_A_RECORD)
def test_runs_the_job_again_when_no_record_is_enough(case):
    source, typed, answer = FAILURES_WITHOUT_A_RECORD[case]
    said = mapreduce("debug", failed_locally(source), typed=f"{typed}\nq\n")
    assert (said.status, "so the job runs here" in said.err) == (0, True)
    assert f"(Pdb) {answer}\n" in said.out
    assert not Path("out").exists()


def test_steps_from_the_start_with_the_values_as_they_were_given():
    job_id = failed_locally(FAILURES["combiner"][0])
    said = mapreduce("debug", job_id, "--step", typed="p values\nq\n")
    assert "(Pdb) [2, 0]\n" in said.out and said.status == 0


def test_replays_a_cluster_job_of_closures_with_the_right_mapper(cluster, folder):
    Path("in.txt").write_text(TEXT)
    url, limit = Path("in.txt").absolute().as_uri(), 3
    inputs = [Input(url, lambda _, line: None), Input(url, lambda at, line: [(1, 1 / (limit - 3))])]
    with pytest.raises(JobError) as failure:
        Job().run(inputs, f"{folder}/out", max_attempts=1)
    said = mapreduce("debug", failure.value.status.id, typed="p at, line, limit\nq\n")
    assert "(Pdb) (0, 'a 1', 3)\n" in said.out and "runs here" not in said.err


def test_says_what_it_cannot_replay():
    crashed = failed_locally("import os\ndef mapper(offset, line):\n    os._exit(3)")
    assert "pdb has nothing to show" in mapreduce("debug", crashed).err
    flag = str(Path.cwd() / "x")
    by_chance = failed_locally(f"def mapper(offset, line):\n    open({flag!r}).close()")
    Path("x").touch()
    said = mapreduce("debug", by_chance)
    assert said.status == 1 and "does not fail here" in said.err
    job_id = json.loads(mapreduce("run", "job.py", "in.txt", "out", "-r", "local", "--json").out)[
        "id"
    ]
    assert "has not failed" in mapreduce("debug", job_id).err
