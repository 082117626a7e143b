"""Jobs on an undisturbed cluster, including those whose own code misbehaves."""

import os
import re
import signal
import subprocess
import sys
import time

import msgspec
import pytest

from dfs.errors import ExistsError, InvalidError, NoClusterError, NotFoundError
from dfs.net.namenode import new_id
from mapreduce import Job, wire
from mapreduce.api import bundle, load_job
from mapreduce.runners.cluster import ClusterRunner
from mapreduce.runners.handle import JobError
from tests.support.cluster_jobs import (
    Gate,
    counts_of,
    is_gone,
    output_of,
    task_files,
    text,
    word_count,
)
from tests.support.job_crashes import check_each_record_is_read_once
from tests.support.waiting import wait_until

TEXT = text()
RESULT = {"_SUCCESS": b"", "part-00000": counts_of(TEXT)}
# In its tasks, the other nodes' folders are out of reach.
APART = """
import os
import sys

if host := sys.modules.get("datanode.tasks.host"):
    os.access = lambda *_: False
    download = host.ClusterHost._download
    host.ClusterHost._download = lambda *arguments: print("downloading") or download(*arguments)

def mapper(offset, line):
    return [(word, 1) for word in line.split()]

def reducer(word, counts):
    yield word, sum(counts)
"""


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


def test_a_line_in_each_split_leaves_six_records_after_the_combiner(client, folder, out):
    client.write(f"{folder}/in", b"tea milk tea\nbread milk\ntea bread tea\n")
    counters = load_job("wordcount").run(f"{folder}/in", out, split_bytes=11).counters
    assert (counters["map_output_records"], counters["combine_output_records"]) == (8, 6)


def test_records_across_the_edges_of_blocks_and_splits_are_read_once(client, folder):
    check_each_record_is_read_once(client, folder)


def test_the_command_imports_neither_arrow_nor_flask(client, source, out):
    command = [sys.executable, "-X", "importtime", "-m", "mapreduce.cli"]
    ran = subprocess.run(
        [*command, "run", "wordcount", source, out], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "requests" in imported and not imported & {"pyarrow", "numpy", "flask", "fsspec"}
    assert output_of(client, out) == RESULT


def test_partitions_travel_over_http_when_no_disk_is_shared(client, source, out, tmp_path):
    (tmp_path / "apart.py").write_text(APART)
    job = load_job(tmp_path / "apart.py").run(source, out, split_bytes=2048)
    assert "downloading" in "".join(job.logs().values())
    assert output_of(client, out) == RESULT


def test_another_python_version_fails_at_once_and_names_the_node(source, out, monkeypatch):
    ours = bundle.PYTHON
    monkeypatch.setattr(bundle, "PYTHON", "cpython 3.2")
    status = word_count().submit(source, out).status(60)
    assert re.search(rf"on dn\d.*cpython 3\.2.*{ours}", status.failure.message)
    assert status.attempts == 1


def test_a_package_that_a_node_lacks_fails_at_once_and_is_named(source, out, tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "only_here.py").touch()
    monkeypatch.syspath_prepend(packages)
    (tmp_path / "job.py").write_text("import only_here\n\ndef mapper(key, line):\n    pass\n")
    status = load_job(tmp_path / "job.py").submit(source, out).status(60)
    assert re.search(r"on dn\d.*No module named 'only_here'.*Install it", status.failure.message)
    assert status.attempts == 1


def test_maps_run_where_their_blocks_are(client, folder, out):
    client.write(f"{folder}/in", TEXT, block_size_bytes=2048, replication=1)
    job = word_count().run(f"{folder}/in", out, split_bytes=2048, backups=False)
    holders = [block.datanodes[0].id for block in next(client.locate([f"{folder}/in"])).blocks]
    ran_on = {
        each.task: each.node for each in job.history().attempts if each.winner and each.stage == 0
    }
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
            upload.create(f"{folder}/in/{'n' * 240}{number}", replication=1).write(
                b"a b\n" * (number < 300)
            )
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
    spec, code = runner.submission(word_count().run(source, out).id)
    again = msgspec.structs.replace(spec, output=f"dfs://{out}2")
    body = msgspec.msgpack.encode(wire.Submission(new_id(), again, code))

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
    for expected in (
        "ZeroDivisionError",
        "in divide",
        source,
        f"byte {offset}",
        "1 / (at - offset)",
    ):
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


def test_running_out_of_memory_is_retried_and_explained(source, out):
    with pytest.raises(JobError, match=r"failed 2 times.*SIGKILL.*memory"):
        word_count(lambda _: os.kill(os.getpid(), signal.SIGKILL)).run(source, out, max_attempts=2)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_spill_to_a_full_disk_moves_the_task_and_blames_no_code(client, source, out, tmp_path):
    claim = str(tmp_path / "claim")

    def mapper(offset, line):
        if not os.path.exists(claim):
            os.mkdir(claim)
            for number in range(2):
                os.symlink("/dev/full", f"spill-{number}")
        return [(f"{offset} {number}", "x" * 1000) for number in range(50)]

    job = Job(mapper, lambda key, values: None, max_attempts=1, memory_bytes=1 << 20)
    job = job.run(source, out, backups=False)
    first, second, *_ = job.history().attempts
    assert first.state == "lost" and "No space left" in first.message
    assert second.winner and second.node != first.node
    assert job.counters["reduce_input_records"] == 400 * 50


def test_a_hung_task_is_killed_with_what_it_started(source, out, tmp_path):
    pids = tmp_path / "pids"
    pids.mkdir()

    def hang(_):
        (pids / str(subprocess.Popen(["sleep", "600"]).pid)).touch()
        time.sleep(600)

    while not os.listdir(pids):  # on a busy machine, time can run out before the task has begun
        with pytest.raises(JobError, match="no progress"):
            word_count(hang).run(source, out, task_timeout_s=1, max_attempts=1)
    wait_until(lambda: all(is_gone(int(pid)) for pid in os.listdir(pids)))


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
