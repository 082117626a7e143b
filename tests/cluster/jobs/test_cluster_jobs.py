"""Jobs on an undisturbed cluster, including those whose own code misbehaves."""

import os
import signal
import subprocess
import sys
import time

import msgspec
import pytest

from dfs.errors import ExistsError, InvalidError, NoClusterError, NotFoundError
from dfs.net.namenode import new_id
from mapreduce import Job, wire
from mapreduce.runners.cluster import ClusterRunner
from mapreduce.runners.handle import JobError
from tests.support.cluster_jobs import Gate, counts_of, is_gone, output_of, task_files, text, word_count
from tests.support.waiting import wait_until

TEXT = text()
RESULT = {"_SUCCESS": b"", "part-00000": counts_of(TEXT)}


@pytest.fixture
def source(client, folder):
    client.write(f"{folder}/in", TEXT, block_size_bytes=2048)
    return f"{folder}/in"


@pytest.fixture
def out(folder):
    return f"{folder}/out"


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


def test_three_lines_give_their_counts_and_counters(client, folder, out):
    for number, line in enumerate([b"tea milk tea\n", b"bread milk\n", b"tea bread tea\n"]):
        client.write(f"{folder}/in/{number}", line)

    def total(word, counts):
        yield word, sum(counts)

    job = Job(lambda _, line: [(word, 1) for word in line.split()], total, combiner=total)
    counters = job.run(f"{folder}/in/*", out).counters
    assert client.read(f"{out}/part-00000") == b"bread\t2\nmilk\t2\ntea\t4\n"
    assert counters["map_output_records"] == 8


def test_maps_run_where_their_blocks_are(client, folder, out):
    client.write(f"{folder}/in", TEXT, block_size_bytes=2048, replication=1)
    job = word_count().run(f"{folder}/in", out, split_bytes=2048)
    holders = [block.datanodes[0].id for block in next(client.locate([f"{folder}/in"])).blocks]
    ran_on = {each.task: each.node for each in job.history().attempts if each.winner and each.stage == 0}
    assert ran_on == dict(enumerate(holders))
    assert job.counters["local_map_tasks"] == job.counters["map_tasks"] == len(holders)
    assert output_of(client, out) == RESULT


def test_the_local_runner_gives_the_same_bytes(client, source, out, tmp_path, monkeypatch):
    monkeypatch.setenv("MAPREDUCE_HOME", str(tmp_path / "jobs"))
    (tmp_path / "in").write_bytes(TEXT)
    job = word_count(reducers=3)
    job.run(source, out, split_bytes=1500)
    job.run(str(tmp_path / "in"), str(tmp_path / "out"), runner="local")
    local = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert output_of(client, out) == local
    assert len(local) == 4


def test_input_and_output_may_lie_outside_the_dfs(cluster, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "in").write_bytes(TEXT)
    for _ in range(2):
        word_count().run(f"file://{data}/in", f"file://{data}/out", overwrite=True)
    assert {path.name: path.read_bytes() for path in (data / "out").iterdir()} == RESULT
    assert sorted(os.listdir(data)) == ["in", "out"]


def test_many_small_files_fit_in_messages(client, folder, out):
    with client.upload() as upload:
        for number in range(4000):
            upload.create(f"{folder}/in/{'n' * 240}{number}", replication=1).write(b"a b\n" * (number < 300))
    word_count().run(f"{folder}/in", out)
    assert client.read(f"{out}/part-00000") == b"a\t300\nb\t300\n"


def test_bad_submissions_are_refused_at_once(client, folder, source):
    before = len(ClusterRunner().jobs())
    client.mkdir(f"{folder}/taken")
    with pytest.raises(NotFoundError, match="does not exist"):
        word_count().submit(f"{folder}/absent", f"{folder}/out")
    with pytest.raises(ExistsError, match="--overwrite"):
        word_count().submit(source, f"{folder}/taken")
    with pytest.raises(InvalidError, match="would destroy the input"):
        word_count().submit(source, folder, overwrite=True)
    with pytest.raises(NotADirectoryError):
        word_count().submit(source, f"{source}/out")
    with pytest.raises(NotFoundError, match="no job"):
        ClusterRunner().status("job-00000000")
    assert len(ClusterRunner().jobs()) == before


def test_without_a_cluster_the_error_says_how_to_start_one(tmp_path, monkeypatch):
    monkeypatch.setenv("DFS_HOME", str(tmp_path))
    monkeypatch.delenv("DFS_URL", raising=False)
    with pytest.raises(NoClusterError, match="dfs cluster start"):
        word_count().run("/in", "/out")


def test_a_repeated_submission_makes_one_job(cluster, client, source, out):
    runner = ClusterRunner()
    spec, bundle = runner.submission(word_count().run(source, out).id)
    again = msgspec.structs.replace(spec, output=f"dfs://{out}2")
    body = msgspec.msgpack.encode(wire.Submission(new_id(), again, bundle))

    def post():
        return client.namenode.link.send("POST", f"{cluster.url}/jobs", body).decode()

    job_id = post()
    assert post() == job_id
    assert runner.status(job_id, 60).state == "succeeded"
    assert post() == job_id
    assert output_of(client, f"{out}2") == RESULT


def test_an_exception_fails_the_job_with_traceback_and_position(client, source, out):
    offset = TEXT.index(b"w2 w9 common line100")

    def divide(at):
        if at == offset:
            print("last words")
        return 1 / (at - offset)

    job = word_count(divide).submit(source, out)
    with pytest.raises(JobError) as failure:
        job.wait()
    for expected in ("ZeroDivisionError", "in divide", source, f"{offset:,}"):
        assert expected in str(failure.value)
    assert list(job.logs().values()) == ["last words\n"] * 4
    assert client.stat_many([out]) == [None]


def test_a_segfault_is_reported_and_takes_no_daemon_along(cluster, source, out):
    pids = [cluster.pid(name) for name in cluster.datanodes]

    def crash(_):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)

    job = word_count(crash).submit(source, out, max_attempts=2)
    with pytest.raises(JobError, match=f"{source}.*SIGSEGV"):
        job.wait()
    assert all("in crash" in log for log in job.logs().values()) and job.logs()
    assert [cluster.pid(name) for name in cluster.datanodes] == pids


def test_a_hung_task_is_killed_with_what_it_started(source, out, tmp_path):
    pid_file = str(tmp_path / "pid")

    def hang(_):
        with open(pid_file, "w") as file:
            file.write(str(subprocess.Popen(["sleep", "600"]).pid))
        time.sleep(600)

    with pytest.raises(JobError, match="no progress"):
        word_count(hang).run(source, out, task_timeout_s=3, max_attempts=1)
    wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_a_flooded_log_keeps_its_start_and_end(source, out):
    def flood(offset):
        if offset == 0:
            sys.stdout.write("first\n" + "x" * (8 << 20) + "\nlast\n")

    log = next(iter(word_count(flood).run(source, out).logs().values()))
    assert log.startswith("first\n") and log.endswith("\nlast\n") and "left out" in log
    assert len(log) <= 1 << 20


def test_cancel_stops_the_tasks_and_spares_the_old_output(cluster, client, source, out, gate):
    client.write(f"{out}/old", b"old")
    job = word_count(gate.hold).submit(source, out, overwrite=True)
    pids = gate.reached()
    assert task_files(cluster, job.id)
    assert job.cancel() == "cancelled"
    wait_until(lambda: all(map(is_gone, pids)) and not task_files(cluster, job.id))
    assert output_of(client, out) == {"old": b"old"}


def test_overwrite_replaces_the_whole_folder(client, source, out):
    client.write(f"{out}/part-00007", b"old")
    word_count().run(source, out, overwrite=True)
    assert output_of(client, out) == RESULT


def test_a_job_reads_its_input_as_it_was_at_submission(cluster, client, source, out, gate):
    def replicas():
        return [path for id in ids for path in cluster.home.path.glob(f"datanodes/*/*/{id}")]

    client.write(f"{source}2", b"unpinned")
    ids = [next(client.locate([f"{source}2"])).blocks[0].block.id]
    assert replicas()
    pinned = [each.block.id for each in next(client.locate([source])).blocks]
    job = word_count(gate.hold).submit(source, out, split_bytes=2048)
    gate.reached()
    client.delete(source, f"{source}2", trash=False)
    client.write(source, b"something else\n")
    wait_until(lambda: not replicas(), "deletion to have had its chance")
    gate.open()
    job.wait()
    assert output_of(client, out) == RESULT
    ids = pinned
    wait_until(lambda: not replicas(), "the pinned blocks to go")


def test_of_two_jobs_on_one_output_exactly_one_publishes(client, folder, source, out, gate):
    client.write(f"{folder}/other", b"other\n")
    jobs = [word_count(gate.hold).submit(path, out) for path in (source, f"{folder}/other")]
    gate.open()
    statuses = [job.status(60) for job in jobs]
    assert sorted(status.state for status in statuses) == ["failed", "succeeded"]
    first_won = statuses[0].state == "succeeded"
    assert "already exists" in statuses[first_won].failure.message
    assert client.read(f"{out}/part-00000") == (counts_of(TEXT) if first_won else b"other\t1\n")


def test_concurrent_jobs_all_finish_and_leave_nothing(cluster, client, source, out):
    jobs = [word_count().submit(source, f"{out}{n}", split_bytes=4096) for n in range(5)]
    for number, job in enumerate(jobs):
        job.wait()
        assert output_of(client, f"{out}{number}") == RESULT
    wait_until(lambda: not any(task_files(cluster, job.id) for job in jobs))
