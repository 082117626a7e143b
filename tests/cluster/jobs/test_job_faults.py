"""Jobs on a cluster whose daemons and disks fail."""

import os

import psutil
import pytest

from dfs import LocalCluster
from dfs.terminal import invoke
from mapreduce import Job
from mapreduce.cli.demo import demo
from mapreduce.runners.cluster import ClusterRunner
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
    with LocalCluster(datanodes=3, slots=2, timing=QUICK_TIMING) as cluster:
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
    job = word_count(gate.hold_from(LAST_LINE), **options).submit("/in", out, split_bytes=2048)
    gate.reached()
    wait_until(lambda: (stage := job.status().stages[0]).done == stage.tasks - 1)
    return job


def winners(job):
    return [attempt for attempt in job.history().attempts if attempt.winner]


def test_a_killed_datanode_costs_only_reruns(cluster, client, folder, gate):
    job = submit_held(gate, f"{folder}/out")
    running = next(attempt for attempt in job.history().attempts if attempt.state == "running")
    pid = min(gate.reached())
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
def test_damaged_map_output_reruns_the_map_and_blames_no_task(cluster, client, folder, gate, damage):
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
    assert spoiled.id not in [attempt.id for attempt in winners(job)]


def test_a_killed_helper_is_replaced(cluster, client, folder, gate):
    job = submit_held(gate, f"{folder}/out", max_attempts=1)
    pid = min(gate.reached())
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


def test_the_demo_kills_a_working_node_and_gets_the_right_counts(capsys):
    assert invoke(demo, "demo", []) == 0
    story = capsys.readouterr().out
    assert "counts match" in story
    assert "ran again elsewhere" in story and "  0 tasks" not in story
