"""The `mapreduce` command, on the cluster and on the local runner."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fsspec
import pytest

from dfs import terminal
from mapreduce.cli import cli
from mapreduce.examples import SAMPLES
from tests.support.cluster_jobs import is_gone
from tests.support.waiting import wait_until

COMMAND = [sys.executable, "-P", "-m", "mapreduce.cli"]
TEXT = b"tea milk\ntea\n"
COUNTS = b"milk\t1\ntea\t2\n"
DIVIDE = """
def mapper(offset, line):
    print("saw", line, "\\x1b[2J")
    yield line, 12 // int(line)
"""
HELD = """
import os, pathlib, time
from mapreduce import context

def mapper(offset, line):
    gate = pathlib.Path(context.params["gate"])
    context.status("at the gate")
    (gate / str(os.getpid())).touch()
    while not (gate / "open").exists():
        time.sleep(0.01)
    yield line, 1
"""


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def mapreduce(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = terminal.invoke(cli, "mapreduce", list(map(str, arguments)))
        return Ran(status, *capsys.readouterr())

    return run


class Place:
    """A runner, and an empty folder where its plain paths point."""

    def __init__(self, runner, folder):
        self.runner, self.folder = runner, str(folder)
        self.fs = fsspec.filesystem("dfs") if runner == "cluster" else fsspec.filesystem("file")
        self.fs.makedirs(self.folder, exist_ok=True)
        self.output = f"{folder}/out"
        self.put(TEXT)

    def put(self, data):
        self.fs.pipe_file(f"{self.folder}/in", data)

    def run(self, job, *options, source="in"):
        return "run", job, f"{self.folder}/{source}", self.output, "-r", self.runner, *options

    def names(self):
        return sorted(Path(path).name for path in self.fs.ls(self.folder, detail=False))

    def result(self):
        return self.fs.cat_file(f"{self.output}/part-00000")


@pytest.fixture(params=["cluster", "local"])
def place(request, folder, tmp_path):
    return Place(request.param, folder if request.param == "cluster" else tmp_path / "data")


@pytest.fixture
def held(tmp_path, place):
    """The arguments of a job that waits for the file `gate/open`."""
    (tmp_path / "held.py").write_text(HELD)
    (tmp_path / "gate").mkdir()
    yield place.run(tmp_path / "held.py", "-p", f"gate={tmp_path}/gate")
    (tmp_path / "gate" / "open").touch()


def task_at_gate(tmp_path):
    return int(wait_until(lambda: os.listdir(tmp_path / "gate"), "a task at the gate")[0])


def refusal(ran):
    assert ran.status != 0 and ran.out == "" and ran.err.count("\n") == 1, ran
    return ran.err


def test_run_then_list_and_inspect(mapreduce, place):
    ran = mapreduce(*place.run("wordcount", "--json"))
    job = json.loads(ran.out)
    assert (ran.status, job["state"], job["counters"]["map_output_records"]) == (0, "succeeded", 3)
    assert "shuffle_bytes" in ran.err and "\x1b" not in ran.err
    assert place.result() == COUNTS and place.names() == ["in", "out"]
    assert job in json.loads(mapreduce("jobs", "--json").out)
    assert any(
        line.split()[:3] == [job["id"], "wordcount", "succeeded"]
        for line in mapreduce("jobs").out.splitlines()
    )
    assert "reduce task 0" in mapreduce("status", job["id"], "--attempts").out
    assert "already succeeded" in refusal(mapreduce("cancel", job["id"]))


def test_existing_output_is_replaced_only_on_request_and_on_success(mapreduce, place):
    assert mapreduce(*place.run("wordcount")).status == 0
    assert "--overwrite" in refusal(mapreduce(*place.run("wordcount")))
    place.put(b"caf\xe9\n")
    failed = mapreduce(*place.run("wordcount", "--overwrite"))
    assert failed.status == 1 and "byte 3" in failed.err and "--encoding" in failed.err
    assert place.result() == COUNTS
    assert mapreduce(*place.run("wordcount", "--overwrite", "--encoding", "latin-1")).status == 0
    assert place.result() == "café\t1\n".encode()


@pytest.mark.parametrize(
    ("job", "options", "source", "cause"),
    [
        ("wordcount", [], "nothing", "nothing: this input does not exist"),
        ("wordcount", [], "*.gz", "no input matches"),
        ("wordcount", ["--overwrite"], "", None),
        ("wordcout", [], "in", "neither a job file nor an example"),
        ("wordcount", ["--input-format", "xml"], "in", "not an input format"),
        ("wordcount", ["--compression", "rar"], "in", "rar"),
        ("wordcount", ["--encoding", "klingon"], "in", "unknown encoding"),
        ("wordcount", ["--memory", "lots"], "in", "lots"),
        ("wordcount", ["--master", "local"], "in", "-r spark"),
        ("wordcount", ["--file", "table.csv"], "in", "table.csv does not exist"),
        ("grep", ["-p", "patern=x"], "in", "Did you mean 'pattern'"),
        ("topn", ["-p", "n"], "in", "NAME=VALUE"),
        ("topn", ["-p", "n=many"], "in", "must be of type int"),
    ],
)
def test_mistakes_are_refused_in_one_line(job, options, source, cause, mapreduce, place):
    if cause is None:
        place.output, cause = place.folder, "destroy the input"
    assert cause in refusal(mapreduce(*place.run(job, *options, source=source)))
    assert place.names() == ["in"]


def test_a_forgotten_output_does_not_cost_the_last_input(mapreduce, place):
    place.fs.pipe_file(place.output, TEXT)
    assert "is a file" in refusal(mapreduce(*place.run("wordcount", "--overwrite")))
    assert place.fs.cat_file(place.output) == TEXT
    assert "an OUTPUT" in mapreduce("run", "wordcount", place.output).err


def test_an_input_that_is_only_on_disk_is_explained(mapreduce, cluster, tmp_path):
    (tmp_path / "only-here").touch()
    assert "`dfs put`" in refusal(mapreduce("run", "wordcount", "only-here", "out"))
    assert "`dfs put`" not in refusal(mapreduce("run", "wordcount", "nowhere", "out"))


def test_the_last_status_of_a_quick_task_is_kept(mapreduce, place, tmp_path):
    (tmp_path / "job.py").write_text(
        "from mapreduce import context\ndef mapper_final(): context.status('all read')"
    )
    job = json.loads(mapreduce(*place.run("job.py", "--json")).out)
    assert "all read" in mapreduce("status", job["id"], "--attempts").out


@pytest.mark.parametrize("command", ["status", "logs", "cancel"])
@pytest.mark.parametrize("job_id", ["job-404", "local-12345678", "spark-../x"])
def test_unknown_job(command, job_id, mapreduce, cluster):
    assert "no job" in refusal(mapreduce(command, job_id))


def test_without_a_cluster(mapreduce, monkeypatch, tmp_path):
    monkeypatch.setenv("DFS_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DFS_URL", raising=False)
    message = refusal(mapreduce("run", "wordcount", "in", "out"))
    assert "dfs cluster start" in message and "-r local" in message
    listed = mapreduce("jobs", "--json")
    assert (listed.status, json.loads(listed.out)) == (0, [])


def test_fault_shows_the_users_traceback_and_its_log(mapreduce, place):
    Path("divide.py").write_text(DIVIDE)
    place.put(b"4\n0\n")
    ran = mapreduce(*place.run("divide.py", "--json", "--max-attempts", 2))
    job = json.loads(ran.out)
    assert (ran.status, job["state"], job["attempts"]) == (1, "failed", 2)
    assert 'divide.py", line 4' in ran.err and "12 // int(line)" in ran.err
    assert "in, byte 2" in ran.err and "engine" not in ran.err
    wait_until(lambda: place.names() == ["in"], "the staged output to go")
    assert "ZeroDivisionError" in mapreduce("status", job["id"]).out
    logs = mapreduce("logs", job["id"]).out
    assert logs.count("saw 4") == 2 and "\x1b" not in logs
    assert mapreduce("logs", job["failure"]["attempt_id"]).out.count("saw 4") == 1


def test_job_file_that_cannot_load(mapreduce, place):
    Path("broken.py").write_text("def mapper(:\n")
    ran = mapreduce(*place.run("broken.py"))
    assert ran.status == 1 and "SyntaxError" in ran.err and "loading.py" not in ran.err


def test_skipped_records_are_listed(mapreduce, place):
    Path("divide.py").write_text(DIVIDE)
    place.put(b"4\n0\n\xff\n6\n")
    assert mapreduce(*place.run("divide.py", "--max-skipped-records", 1)).status == 1
    ran = mapreduce(*place.run("divide.py", "--max-skipped-records", 2, "--json"))
    assert place.result() == b"4\t3\n6\t2\n"
    for text in (ran.err, mapreduce("status", json.loads(ran.out)["id"]).out):
        assert "Skipped 2 bad records" in text and "byte 2: ZeroDiv" in text and "byte 4" in text


@pytest.mark.parametrize("ending", ["succeeded", "cancelled"])
def test_submit_without_waiting(ending, mapreduce, place, held, tmp_path):
    job_id = mapreduce(*held, "--no-wait").out.strip()
    task = task_at_gate(tmp_path)
    wait_until(lambda: "at the gate" in mapreduce("status", job_id, "--attempts").out)
    if ending == "cancelled":
        assert mapreduce("cancel", job_id).status == 0
    else:
        (tmp_path / "gate" / "open").touch()
    ran = mapreduce("status", job_id, "--wait", "--json")
    assert (ran.status, json.loads(ran.out)["state"]) == (ending == "cancelled", ending)
    wait_until(lambda: is_gone(task), "the task to end")
    assert ("out" in place.names()) == (ending == "succeeded")


def test_terminal_shows_bars_and_ctrl_c_cancels(mapreduce, place, held, tmp_path):
    screen, stderr = pty.openpty()
    drawn = bytearray()

    def shows(text):
        if select.select([screen], [], [], 0)[0]:
            drawn.extend(os.read(screen, 1 << 16))
        return text in drawn

    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    # Tests that a script runs in the background inherit an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, *map(str, held)]
    with subprocess.Popen(command, stderr=stderr, env=environment, preexec_fn=heed) as process:
        try:
            task = task_at_gate(tmp_path)
            wait_until(lambda: shows(b"0/1 tasks"), "a progress bar")
            process.send_signal(signal.SIGINT)
            wait_until(lambda: shows(b"was cancelled"), "the last line")
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(screen)
            os.close(stderr)
    assert b"Traceback" not in drawn
    wait_until(lambda: is_gone(task) and place.names() == ["in"], "the task and its files to go")


@pytest.mark.parametrize("place", ["local"], indirect=True)
def test_killed_local_run_is_failed_and_tidied_by_the_next(mapreduce, place, held, tmp_path):
    with subprocess.Popen([*COMMAND, *map(str, held)]) as process:
        try:
            task = task_at_gate(tmp_path)
        finally:
            process.kill()
    wait_until(lambda: is_gone(task), "the task to end")
    [job] = json.loads(mapreduce("jobs", "-r", "local", "--json").out)
    assert job["state"] == "failed" and "exited before" in job["failure"]["message"]
    assert mapreduce(*place.run("wordcount")).status == 0
    wait_until(lambda: place.names() == ["in", "out"], "the staged output to go")


def test_examples_are_listed_shown_and_given_input(mapreduce):
    assert [line.split()[0] for line in mapreduce("examples").out.splitlines()] == list(SAMPLES)
    Path("mine.py").write_text(mapreduce("examples", "population").out)
    assert mapreduce("examples", "population", "--make-input", "in").out == "in/districts.csv\n"
    assert mapreduce("run", "mine.py", "in", "out", "-r", "local").status == 0
    again = mapreduce("examples", "population", "--make-input", "in", "--seed", 1)
    assert "exists" in refusal(again)
    assert "no example" in refusal(mapreduce("examples", "nothing"))


def test_every_command_has_help(mapreduce):
    for name in cli.list_commands(None):
        assert f"mapreduce {name}" in mapreduce(name, "--help").out


def test_way_to_the_cluster_imports_no_heavy_library(folder):
    arguments = Place("cluster", folder).run("wordcount")
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "click" in imported and not imported & {"pyarrow", "numpy", "flask", "fsspec"}
