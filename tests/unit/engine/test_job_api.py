"""Describing jobs, loading job files and shipping code, through real task processes."""

import subprocess
import sys

import pytest

from dfs.errors import InvalidError, NotFoundError
from mapreduce import Job, JobError, Loop, Step, context, load_job


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("40\n3\n")
    return tmp_path


def run(job, output="out", **options):
    return job.run("in.txt", output, "local", **options)


def same(key, value):
    yield key, value


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"combinor": same}, "Did you mean `combiner`"),
        ({"mapper": "wordcount"}, "`mapper` must be a function"),
        ({"reducer": same, "aggregate": "sum"}, "not both"),
        ({"aggregate": "median"}, "not an aggregate"),
        ({"aggregate": ()}, "not an aggregate"),
        ({"reducers": -1}, "`reducers` must be a whole number"),
        ({"partitioner": "hash"}, "`partitioner` must be"),
        ({"partitioner": ["n"], "reducers": 3}, "2 ranges"),
        ({"descending": "false"}, "True or False"),
        ({"overwrite": "no"}, "True or False"),
        ({"memory_bytes": 512}, "`memory_bytes`"),
        ({"named_outputs": {"../x": "text"}}, "cannot name an output"),
        ({"files": "a.txt"}, "a list of paths"),
        ({"steps": [same]}, "a list of Step"),
        ({"steps": [Step()], "mapper": same}, "not both"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(keywords, message):
    with pytest.raises(InvalidError, match=message):
        Job(**keywords)


def test_print_goes_to_the_log():
    def mapper(offset, line):
        print("hi", line)
        yield "a", 1

    result = run(Job(mapper, aggregate="max"))
    assert list(result.records()) == [("a", "1")]
    assert list(result.logs().values()) == ["hi 40\nhi 3\n"]


def test_a_failure_shows_the_traceback_and_the_input_and_blocks_no_rerun(folder):
    with pytest.raises(JobError) as raised:
        run(Job(lambda offset, line: [(line, line[1])]))
    for part in ("IndexError", "line[1]", "test_job_api.py", "in.txt", "byte 3"):
        assert part in str(raised.value)
    assert not (folder / "out").exists()


def test_a_loop_repeats_until_its_counter_says_stop():
    def halve(start, pair):
        if pair[0] > 1:
            context.count("active")
            pair = pair[0] // 2, context.round
        yield start, pair

    steps = [
        Step(lambda offset, line: [(int(line), (int(line), None))]),
        Loop(Step(halve, partitioner="ranges", reducers=2), until="active"),
    ]
    result = run(Job(steps=steps, output_format="typed"))
    assert list(result.records()) == [(3, (1, 0)), (40, (1, 4))]
    assert result.counters["active"] == 6


def test_a_loop_on_a_misspelt_counter_fails():
    step = Step(same, mapper_final=lambda: context.count("changed"))
    with pytest.raises(JobError, match="Did you mean 'changed'"):
        run(Job(same).then(Loop(step, until="chnaged")))


def test_a_loop_that_never_settles_fails_unless_it_has_max_rounds(monkeypatch):
    monkeypatch.setattr("mapreduce.api.plan.SETTLING_ROUNDS", 3)

    def count_down(rounds, **limit):
        step = Step(same, mapper_final=lambda: context.count("left", rounds - 1 - context.round))
        return run(Job(same).then(Loop(step, until="left", **limit)), overwrite=True)

    assert count_down(3).counters["left"] == 2 + 1
    assert count_down(4, max_rounds=2).counters["left"] == 3 + 2
    with pytest.raises(JobError, match="'left' is still above 0 after 3 rounds"):
        count_down(4)


JOB_FILE = """
from dataclasses import dataclass

from helpers.scaling import scale
from mapreduce import context

files = ["unit.txt"]
factor = int(context.params.get("factor", 1))


@dataclass
class Amount:
    size: int


def mapper(offset, line):
    yield open("unit.txt").read(), Amount(scale(int(line), factor))


def reducer(unit, amounts):
    assert all(type(amount) is Amount for amount in amounts)
    yield unit, sum(amount.size for amount in amounts)
"""


def write_project(folder):
    (folder / "helpers").mkdir(parents=True)
    (folder / "helpers/__init__.py").write_text("")
    (folder / "helpers/scaling.py").write_text("from .arithmetic import scale")
    (folder / "helpers/arithmetic.py").write_text("def scale(a, b): return a * b")
    (folder / "unit.txt").write_text("kg")
    (folder / "job.py").write_text(JOB_FILE)


def test_a_job_file_takes_its_modules_side_files_and_parameters_along(folder):
    write_project(folder / "project")
    job = load_job("project/job.py")
    assert list(run(job).records()) == [("kg", "43")]
    assert list(run(job, "twice", params={"factor": 2}).records()) == [("kg", "86")]


def test_a_loaded_job_keeps_its_parameters_in_a_longer_chain(folder):
    (folder / "job.py").write_text(
        "from mapreduce import context\nunit = context.params['unit']\n"
        "def mapper(key, line): yield line, unit"
    )
    job = load_job("job.py", {"unit": "kg"}).then(same)
    assert list(run(job).records()) == [("40", "kg"), ("3", "kg")]


def test_a_script_takes_its_closures_classes_and_modules_along(folder):
    write_project(folder)
    submit = """
from mapreduce import Job
print(*Job(mapper, reducer, files=files).run("in.txt", "out", "local").records())
"""
    (folder / "script.py").write_text(JOB_FILE + submit)
    ran = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert ran.stdout == "('kg', '43')\n", ran.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def count(k, v): pass", "defines no job"),
        ("def maper(k, v): pass", "Rename `maper` to `mapper`"),
        ("mapper = max\ndef mapper_init(): pass", "to `mapper_setup`"),
        ("mapper = max\nagregate = 'sum'", "Rename `agregate` to `aggregate`"),
        ("mapper = max\ndef partition(k, n): pass", "Rename `partition` to `partitioner`"),
        ("from mapreduce import Job\nmapper = max\nwc = Job(mapper, max)", "`wc` to `job`"),
        ("import mapreduce\nmapreduce.Job().run('in.txt', 'out', 'local')", "__main__"),
        ("def mapper(k, v): pass\ndef reduce(k, v): pass", "Rename `reduce` to `reducer`"),
        ("def mapper(k, v)", "SyntaxError"),
        ("import nowhere_to_be_found", "No module named"),
        ("mapper = 3", "job.py: `mapper` must be a function"),
    ],
)
def test_a_faulty_job_file_says_why(folder, source, message):
    (folder / "job.py").write_text(source)
    with pytest.raises(InvalidError, match=message):
        load_job("job.py")


def test_names_near_a_phase_are_free_if_used_or_if_the_phase_is_there(folder):
    (folder / "job.py").write_text(
        "step = 2\ndef mapper(k, v): yield v, step\ndef mapper2(k, v): pass\n"
    )
    assert list(run(load_job("job.py")).records()) == [("40", "2"), ("3", "2")]


def test_a_parameter_that_no_code_names_is_refused():
    with pytest.raises(InvalidError, match="Did you mean 'pattern'"):
        run(load_job("grep", {"patern": "4"}))
    job = Job(lambda key, line: [(line, context.params.get("unit"))])
    with pytest.raises(InvalidError, match="Did you mean 'unit'"):
        run(job, params={"units": "kg"})
    assert list(run(job, params={"unit": "kg"}).records()) == [("40", "kg"), ("3", "kg")]


def test_a_parameter_may_be_only_declared_or_only_named_in_a_module(folder):
    (folder / "units.py").write_text("NAME = 'unit'")
    (folder / "job.py").write_text(
        "import units\nfrom mapreduce import context\nparams = dict(size=1)\n"
        "def mapper(key, line): return context.params.items()"
    )
    result = run(load_job("job.py"), params={"size": 2, "unit": "kg"})
    assert dict(result.records()) == {"size": "2", "unit": "kg"}


def test_a_job_file_may_have_a_bom_and_crlf(folder):
    (folder / "job.py").write_bytes(b"\xef\xbb\xbfdef mapper(k, v):\r\n    yield v, k\r\n")
    assert list(run(load_job("job.py")).records()) == [("40", "0"), ("3", "3")]


def test_what_cannot_travel_is_refused_at_submission():
    with pytest.raises(NotFoundError, match="side file"):
        run(Job(same, files=["missing.txt"]))
    numbers = (n for n in range(3))
    with pytest.raises(InvalidError, match="setup hook"):
        run(Job(lambda key, value: [(key, next(numbers))]))
