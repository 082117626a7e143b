"""Jobs on a cluster whose daemons and disks fail."""

import os
import signal
import time
from contextlib import closing
from queue import SimpleQueue

import psutil
import pytest

from dfs import LocalCluster, wire
from dfs.net.namenode import new_id
from mapreduce import Job, Step, context
from mapreduce.protocol import Assignment, JobSpec
from mapreduce.runners.cluster import ClusterRunner
from mapreduce.worker import Order, Worker
from namenode.metadata import references, storage
from tests.cluster.conftest import QUICK_TIMING
from tests.support.cluster_jobs import (
    Gate,
    counts_of,
    is_gone,
    output_of,
    task_files,
    text,
    word_count,
)
from tests.support.waiting import wait_until

TEXT = text()
RESULT = {"_SUCCESS": b"", "part-00000": counts_of(TEXT)}
LAST_LINE = TEXT.rindex(b"\n", 0, -1) + 1


@pytest.fixture(scope="module")
def breakable():
    with LocalCluster(datanodes=3, slots=2, timing=QUICK_TIMING | {"lease_s": 2}) as cluster:
        cluster.client.write("/in", TEXT, block_size_bytes=2048)
        yield cluster


@pytest.fixture
def cluster(breakable, point_at):
    return point_at(breakable.start())


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


def submit_held(gate, out, **options):
    """A job whose last map task waits at the gate, once all the others have finished."""
    job = word_count(gate.hold_from(LAST_LINE), backups=False, **options)
    job = job.submit("/in", out, split_bytes=2048)
    gate.reached()
    wait_until(lambda: (stage := job.status().stages[0]).done == stage.tasks - 1)
    return job


def winners(job):
    return [attempt for attempt in job.history().attempts if attempt.winner]


def test_a_killed_datanode_costs_only_reruns(cluster, client, folder, gate):
    job = submit_held(gate, f"{folder}/out")
    running = next(attempt for attempt in job.history().attempts if attempt.state == "running")
    (pid,) = gate.reached()
    cluster.kill(running.node)
    wait_until(lambda: is_gone(pid), "the dead node's task to end")
    gate.open()
    job.wait()
    assert output_of(client, f"{folder}/out") == RESULT
    assert job.counters["map_output_records"] == len(TEXT.split())
    assert "failed" not in {attempt.state for attempt in job.history().attempts}
    cluster.revive(running.node)
    wait_until(lambda: not task_files(cluster))


def test_map_output_on_a_killed_datanode_is_computed_again(cluster, client, folder, gate):
    job = submit_held(gate, f"{folder}/out")
    victim = winners(job)[0].node
    cluster.kill(victim)
    gate.open()
    job.wait()
    assert output_of(client, f"{folder}/out") == RESULT
    assert sum(each.stage == each.task == 0 for each in job.history().attempts) > 1


@pytest.mark.parametrize("damage", ["flip", "truncate", "remove"])
def test_damaged_map_output_reruns_the_map_and_blames_no_task(
    cluster, client, folder, gate, damage
):
    job = submit_held(gate, f"{folder}/out", max_attempts=1)
    spoiled = winners(job)[0]
    (path,) = task_files(cluster, f"{job.id}/{spoiled.id}.partitions")
    data = path.read_bytes()
    path.unlink()
    if damage != "remove":
        path.write_bytes(data[:-1] + (bytes([data[-1] ^ 1]) if damage == "flip" else b""))
    gate.open()
    job.wait()
    assert output_of(client, f"{folder}/out") == RESULT
    reruns = [each for each in job.history().attempts if "Recomputed" in each.message]
    assert [(each.stage, each.task) for each in reruns] == [(0, spoiled.task)]


def test_a_straggler_loses_to_its_backup_and_counts_for_nothing(cluster, client, folder, tmp_path):
    claim = str(tmp_path / "claim")

    def stall_once(offset):
        if offset == 0 and not os.path.exists(claim):
            os.mkdir(claim)
            time.sleep(600)

    job = word_count(stall_once).run("/in", f"{folder}/out", split_bytes=4096)
    tries = [each for each in job.history().attempts if each.stage == each.task == 0]
    assert "killed" in [each.state for each in tries] and any(each.backup for each in tries)
    assert sum(each.winner for each in tries) == 1
    assert job.counters["map_output_records"] == len(TEXT.split())
    assert output_of(client, f"{folder}/out") == RESULT


def test_a_killed_helper_is_replaced(cluster, client, folder, gate):
    job = submit_held(gate, f"{folder}/out", max_attempts=1)
    (pid,) = gate.reached()
    psutil.Process(pid).parent().kill()
    wait_until(lambda: is_gone(pid), "the orphaned task to end")
    gate.open()
    job.wait()
    assert output_of(client, f"{folder}/out") == RESULT


def test_jobs_and_history_survive_a_killed_namenode(cluster, client, folder, gate):
    done = word_count(lambda offset: offset or print("hello")).run("/in", f"{folder}/done")
    cancelled = word_count(gate.hold_from(1 << 30), gate.hold).submit("/in", f"{folder}/cancelled")
    pids = gate.reached()
    assert cancelled.cancel() == "cancelled"
    history, logs = done.history(), done.logs()

    client.write(f"{folder}/in", TEXT)
    job = word_count(gate.hold).submit(f"{folder}/in", f"{folder}/out")
    fenced = wait_until(lambda: set(gate.reached()) - set(pids))
    client.delete(f"{folder}/in", trash=False)
    cluster.kill("namenode")
    cluster.revive("namenode")
    wait_until(lambda: all(map(is_gone, fenced)), "the old attempts to be stopped")
    gate.open()
    job.wait()
    assert output_of(client, f"{folder}/out") == RESULT
    assert (done.history(), done.logs()) == (history, logs) and logs
    assert ClusterRunner().status(cancelled.id).state == "cancelled"
    assert [status.id for status in ClusterRunner().jobs()[:3]] == [job.id, cancelled.id, done.id]
    wait_until(lambda: not task_files(cluster))


def test_a_failed_job_leaves_no_output_blocks(cluster, folder, gate):
    def replicas():
        return set(cluster.home.path.glob("datanodes/*/replicas/*"))

    def mapper(offset, line, hold=gate.hold):
        if offset == LAST_LINE:
            hold()
            os._exit(3)
        yield line, 1

    before = replicas()
    job = Job(mapper, max_attempts=1).submit("/in", f"{folder}/out", split_bytes=4096)
    wait_until(lambda: job.status().stages[0].done)
    assert replicas() - before
    gate.open()
    assert "status 3" in job.status(60).failure.message
    wait_until(lambda: replicas() <= before)


def test_a_job_may_outlast_the_lease_on_its_output_blocks(cluster, client, folder, gate):
    hold = gate.hold_from(LAST_LINE)
    job = Job(lambda offset, line: [(hold(offset), line)])
    job = job.submit("/in", f"{folder}/out", split_bytes=4096)
    wait_until(lambda: job.status().stages[0].done)
    allocation = wire.Allocate(new_id(), 1, 1, 1)
    client.namenode.call(allocation)
    wait_until(lambda: not has_upload(cluster, allocation.upload), "a younger lease to run out")
    gate.open()
    job.wait()
    assert b"".join(output_of(client, f"{folder}/out").values()).count(b"\n") == 400


def has_upload(cluster, upload):
    path = cluster.directory("namenode") / storage.FILE_NAME
    with closing(storage.connect(path, read_only=True)) as db:
        return upload in references.open_uploads(db)


def test_a_rerun_that_differs_is_never_mixed_with_the_first_run(cluster, client, folder, gate):
    def mapper(offset, line):
        return [(key, os.getpid()) for key in range(20)] if offset == 0 else []

    def reducer(key, pids, hold=gate.hold):
        if context.task.assignment.task == 1:
            hold()
        yield key, *pids

    job = Job(mapper, reducer, reducers=2, backups=False).submit("/in", f"{folder}/out")
    (pid,) = gate.reached()
    wait_until(lambda: job.status().stages[1].done)
    for path in task_files(cluster, f"{job.id}/*.partitions"):
        path.unlink()
    os.kill(pid, signal.SIGKILL)
    gate.open()
    records = list(job.records())
    assert len(records) == 20 and len({pid for _, pid in records}) == 1
    assert job.counters["reduce_output_records"] == 20
    assert sum(each.stage == 1 and each.task == 0 for each in job.history().attempts) == 2


def test_lost_output_is_computed_again_through_a_chain(cluster, client, folder, gate):
    def total(key, counts):
        yield key, sum(counts)

    def held_total(key, counts, hold=gate.hold):
        hold()
        yield key, sum(counts)

    first = Step(lambda _, line: [(word, 1) for word in line.split()], total)
    job = Job(steps=[first, Step(reducer=held_total)], backups=False).submit("/in", f"{folder}/out")
    (pid,) = gate.reached()
    for path in task_files(cluster, f"{job.id}/*.partitions"):
        path.unlink()
    os.kill(pid, signal.SIGKILL)
    gate.open()
    job.wait()
    assert output_of(client, f"{folder}/out") == RESULT
    assert [each.stage for each in job.history().attempts if "Recomputed" in each.message] == [0, 1]


@pytest.fixture(scope="module")
def unreplicated():
    """Two nodes that keep one replica of a job's output, and soon give up on a silent peer."""
    timing = QUICK_TIMING | {"dead_silent_s": 2}
    with LocalCluster(datanodes=2, slots=2, replication=1, timing=timing) as cluster:
        cluster.client.write("/in", TEXT, replication=2)
        yield cluster


def test_output_that_only_a_dead_node_held_is_written_again(unreplicated, point_at, gate):
    cluster, hold = point_at(unreplicated.start()), gate.hold_from(LAST_LINE)
    job = Job(lambda offset, line: [(hold(offset), line)]).submit("/in", "/copy", split_bytes=4096)
    wait_until(lambda: (stage := job.status().stages[0]).done == stage.tasks - 1)
    victim = winners(job)[0].node
    cluster.kill(victim)
    wait_until(
        lambda: {node.state for node in cluster.client.status().datanodes} == {"live", "dead"}
    )
    gate.open()
    job.wait()
    assert b"".join(output_of(cluster.client, "/copy").values()).count(b"\n") == 400
    assert job.counters["map_input_records"] == 400


def test_a_frozen_datanode_is_worked_around_and_then_fenced(unreplicated, point_at, gate):
    cluster = point_at(unreplicated.start())
    job = word_count(gate.hold, backups=False).submit("/in", "/out")
    zombie, node = min(gate.reached()), job.history().attempts[0].node
    cluster.pause(node)
    wait_until(lambda: len(gate.reached()) > 1, "the task to run elsewhere")
    cluster.resume(node)
    wait_until(lambda: is_gone(zombie), "the old attempt to be stopped")
    gate.open()
    job.wait()
    assert output_of(cluster.client, "/out") == RESULT
    assert job.counters["map_output_records"] == len(TEXT.split())
    wait_until(lambda: not task_files(cluster))


def test_a_node_that_cannot_load_the_engine_says_why(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise ImportError('numpy is not installed here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker, outcomes = Worker(), SimpleQueue()
    assignment = Assignment("job", "job-0-1", 0, 0, 0, 1, 0, 1)
    worker.start(
        Order(JobSpec("", [], "", []), "", assignment, str(tmp_path)),
        lambda end: outcomes.put(end.outcome),
    )
    assert "numpy is not installed here" in outcomes.get(timeout=60).message
    worker.close()
