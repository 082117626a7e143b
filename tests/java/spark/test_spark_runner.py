"""Jobs on Spark's executor processes, against the local runner's bytes."""

import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from dfs import LocalCluster, terminal
from dfs.errors import ExistsError, InvalidError, NotFoundError
from mapreduce import Job, JobError, Loop, Step, context
from mapreduce.cli import cli
from mapreduce.examples import SAMPLES
from mapreduce.runners.spark import SparkRunner, session
from tests.support.cluster_jobs import Gate, counts_of, is_gone, output_of, text, word_count
from tests.support.docs import run_page
from tests.support.examples import files_of, run_example
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

MASTER = "local-cluster[2,1,1024]"


@pytest.fixture(scope="module")
def spark(environment):
    yield SparkRunner(MASTER)
    session.disconnect()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_bytes(text())
    return tmp_path / "in"


def words(offset, line):
    return [(word, offset) for word in line.split()]


def listed(key, values):
    yield key, list(values)


def kill_executors(task):
    """All that this process's Spark has started, since any of them may hold partitions."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "--executor-id" in process.cmdline():
                process.kill()
    wait_until(lambda: is_gone(task), "the task to die with its executor")


@pytest.mark.parametrize("name", SAMPLES)
def test_examples_give_the_local_runners_bytes_and_counters(name, spark, tmp_path):
    options = {"split_bytes": 50_000 if name in ("maximum", "mean", "sort") else 9000}
    options |= {} if name in ("grep", "map_join") else {"reducers": 3}
    params = {"rounds": 3} if name == "pagerank" else None
    ours, local = (run_example(name, tmp_path, on, params, **options) for on in (spark, "local"))
    assert ours.id.startswith("spark-") and ours.counters["output_records"] > 0
    assert files_of(ours) == files_of(local)
    assert ours.counters == local.counters


@pytest.mark.parametrize(
    "options",
    [
        {"partitioner": lambda word, count: int(word >= "n"), "reducers": 2},
        {"partitioner": "ranges", "descending": True, "reducers": 3},
        {"partitioner": ["line3", "w"], "sort_key": lambda word: word[::-1]},
        {"output_format": "parquet", "reducers": 2},
        {"compression": "gzip", "named_outputs": {"seen": "text"}, "reducers": 2},
    ],
    ids=lambda options: "-".join(options),
)
def test_shuffle_and_output_options(options, spark, source, tmp_path):
    def mapper(offset, line):
        if "named_outputs" in options:
            context.write("seen", offset, len(line))
        return words(offset, line)

    job = Job(mapper, listed, split_bytes=3000, **options)
    ours = job.run(source, tmp_path / "spark", spark)
    assert files_of(ours) == files_of(job.run(source, tmp_path / "local", "local"))


def test_loop_stops_when_its_counter_says(spark, tmp_path):
    def halve(key, numbers):
        context.count("large", numbers[0] > 3)
        yield key, numbers[0] // 2

    (tmp_path / "in").write_text("3\n9\n")
    job = Job(lambda _, line: [(line, int(line))]).then(Loop(Step(None, halve), until="large"))
    ours, local = (job.run(tmp_path / "in", tmp_path / str(id(on)), on) for on in (spark, "local"))
    assert dict(ours.records()) == {"3": "0", "9": "1"}
    assert (files_of(ours), ours.counters) == (files_of(local), local.counters)


def test_partitions_of_many_chunks_and_empty_ones(spark, tmp_path):
    (tmp_path / "in").write_text("1\n2\n3\n")
    job = Job(lambda _, seed: [("k", random.Random(seed).randbytes(1 << 20).hex())], reducers=3)
    ours = job.run(tmp_path / "in", tmp_path / "spark", spark, split_bytes=4)
    assert files_of(ours) == files_of(job.run(tmp_path / "in", tmp_path / "local", "local"))


def test_failure_shows_the_traceback_and_the_log_and_leaves_nothing(spark, source, tmp_path):
    def mapper(offset, line):
        print("looking at", offset)
        return [(line, 1 / offset)]

    job = Job(mapper).submit(source, tmp_path / "out", spark, max_attempts=2)
    with pytest.raises(JobError, match=r"(?s)in, byte 0.*1 / offset.*ZeroDivisionError"):
        job.wait()
    assert list(job.logs().values()) == ["looking at 0\n" * 2]
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize("mishap", ["raise", "exit", "hang"])
def test_failed_attempt_is_tried_again(mishap, spark, source, tmp_path):
    gate, tried = Gate(tmp_path), tmp_path / "tried"

    def once(offset):
        if not tried.exists():
            tried.touch()
            {"raise": lambda: 1 / 0, "exit": lambda: os._exit(3), "hang": gate.hold}[mishap]()

    job = word_count(once, task_timeout_s=8).run(source, tmp_path / "out", spark)
    assert files_of(job)["part-00000"] == counts_of(text())


def test_lost_executor_has_its_partitions_recomputed(spark, source, tmp_path):
    gate, starts = Gate(tmp_path), tmp_path / "starts"
    starts.mkdir()
    job = word_count(lambda _: (starts / str(os.getpid())).touch(), gate.hold, split_bytes=1000)
    running = job.submit(source, tmp_path / "out", spark)
    [reducer] = gate.reached()
    tasks = len(os.listdir(starts))
    kill_executors(reducer)
    gate.open()
    assert files_of(running.wait())["part-00000"] == counts_of(text())
    assert len(os.listdir(starts)) == 2 * tasks
    assert running.counters["map_input_records"] == 400


def test_recomputed_partitions_that_differ_are_never_used(spark, source, tmp_path):
    gate = Gate(tmp_path)
    job = Job(lambda *_: [("k", os.urandom(4))], lambda *_: gate.hold(), split_bytes=1000)
    running = job.submit(source, tmp_path / "out", spark)
    kill_executors(gate.reached()[0])
    gate.open()
    with pytest.raises(JobError, match="came out differently"):
        running.wait()


def test_cancel_ends_the_tasks_and_leaves_nothing(spark, source, tmp_path):
    gate = Gate(tmp_path)
    job = word_count(on_word=gate.hold).submit(source, tmp_path / "work" / "out", spark)
    [pid] = gate.reached()
    assert job.cancel() == "cancelled"
    wait_until(lambda: is_gone(pid), "the task to end")
    assert list(tmp_path.glob("work/*")) == []


def test_jobs_run_side_by_side(spark, source, tmp_path):
    jobs = [word_count(split_bytes=4000).submit(source, tmp_path / name, spark) for name in "ab"]
    assert [files_of(job.wait())["part-00000"] for job in jobs] == [counts_of(text())] * 2


def test_a_second_master_is_refused(spark, source, tmp_path):
    word_count().run(source, tmp_path / "a", spark)
    with pytest.raises(InvalidError, match="only one master"):
        word_count().run(source, tmp_path / "b", SparkRunner("local[1]"))


@pytest.mark.parametrize("runner", ["spark", "local"])
def test_input_and_output_on_s3(runner, spark, s3, bucket, tmp_path):
    runner = spark if runner == "spark" else runner
    s3.pipe({f"{bucket}/in/{name}": text() for name in ("a", "b c", "_hidden")})
    gate, output = Gate(tmp_path), f"{bucket}/counts/today"
    job = word_count(on_word=gate.hold, split_bytes=5000).submit(f"{bucket}/in", output, runner)
    gate.reached()
    assert not s3.exists(output)
    gate.open()
    assert dict(job.records())["common"] == "800"
    expected = {"_SUCCESS": b"", "part-00000": counts_of(text() * 2)}

    def stored():
        return {Path(path).name: s3.cat(path) for path in s3.find(f"{bucket}/counts")}

    assert stored() == expected
    with pytest.raises(ExistsError):
        word_count().run(f"{bucket}/in", output, runner)
    with pytest.raises(JobError):
        word_count(on_word=lambda _: 1 / 0).run(f"{bucket}/in", output, runner, overwrite=True)
    assert stored() == expected

    s3.pipe(f"{bucket}/in/later", b"common\n")
    again = word_count(reducers=2).run(f"{bucket}/in/*", output, runner, overwrite=True)
    assert dict(again.records())["common"] == "801"
    assert list(stored()) == ["_SUCCESS", "part-00000", "part-00001"]
    assert dict(word_count().run(f"{bucket}/in/l*", output, runner, overwrite=True).records()) == {
        "common": "1"
    }
    assert list(stored()) == ["_SUCCESS", "part-00000"]


def test_missing_input_on_s3(spark, bucket):
    with pytest.raises(NotFoundError, match="does not exist"):
        word_count().run(f"{bucket}/nothing", f"{bucket}/out", spark)


def test_missing_credentials_are_named_in_one_line(bucket):
    environment = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    command = ["mapreduce", "run", "wordcount", f"{bucket}/in", f"{bucket}/out", "-r", "spark"]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert bucket in ran.stderr and "NoCredentialsError" in ran.stderr


def test_detached_job_is_followed_by_other_commands(environment, source, tmp_path):
    def mapreduce(*arguments):
        return subprocess.check_output(["mapreduce", *map(str, arguments)], text=True)

    job_id = mapreduce("run", "wordcount", source, tmp_path / "out", "-r", "spark", "--no-wait")
    mapreduce("status", "--wait", job_id.strip())
    assert (tmp_path / "out" / "part-00000").read_bytes() == counts_of(text())
    assert job_id.strip() in mapreduce("jobs", "-r", "spark")


def test_context_that_the_user_made_is_used_and_left_running(environment, source, tmp_path):
    script = (
        "import mapreduce, pyspark, sys\n"
        "context = pyspark.SparkContext('local[1]')\n"
        "mapreduce.load_job('wordcount').run(*sys.argv[1:], 'spark')\n"
        "assert context.parallelize([1, 2]).sum() == 3"
    )
    subprocess.run([sys.executable, "-c", script, source, tmp_path / "out"], check=True)
    assert (tmp_path / "out" / "part-00000").read_bytes() == counts_of(text())


def test_manual(environment, tmp_path):
    run_page("docs/spark.md", tmp_path)


def test_streaming_scripts(spark, source, tmp_path, capsys):
    script = tmp_path / "words.sh"
    script.write_text("#!/bin/sh\necho reporter:counter:demo,starts,1 >&2\ntr ' ' '\\n'\n")
    common = ["streaming", "-D", "mapreduce.job.reduces=3", "-files", script, "-input", source]
    common += ["-mapper", "words.sh", "-reducer", "uniq -c"]
    parts = {}
    for runner, flags in {"spark": ["--master", MASTER], "local": []}.items():
        arguments = [*common, "-output", tmp_path / runner, "-r", runner, *flags]
        assert terminal.invoke(cli, "mapreduce", list(map(str, arguments))) == 0
        assert "starts" in capsys.readouterr().err
        parts[runner] = {path.name: path.read_bytes() for path in (tmp_path / runner).iterdir()}
    assert parts["spark"] == parts["local"] and len(parts["spark"]) == 4
    assert b"400 common" in b"".join(parts["spark"].values())


def test_files_in_the_dfs_give_the_cluster_runners_bytes(environment):
    with LocalCluster(block_size_bytes=4096) as cluster:
        cluster.client.write("/in", text())
        for runner in ("spark", "cluster"):
            command = ["mapreduce", "run", "index", "dfs:///in", f"dfs:///{runner}", "-r", runner]
            subprocess.run([*command, "--reducers", "2"], env=os.environ | cluster.env, check=True)
        assert output_of(cluster.client, "/spark") == output_of(cluster.client, "/cluster")
