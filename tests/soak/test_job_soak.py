"""The long budgets for jobs: many seeds, many drills, and bugs that the quick checks must catch."""

import pytest

from dfs.terminal import invoke
from mapreduce import examples
from mapreduce.cli.drill import drill
from mapreduce.drill import plan
from mapreduce.drill.faults import kill_datanode
from mapreduce.history import job_of
from mapreduce.scheduler import clock
from mapreduce.scheduler.core import Scheduler
from mapreduce.scheduler.events import Finished
from mapreduce.scheduler.job.scheduled import ScheduledJob
from tests.support import job_crashes
from tests.support import scheduler_simulation as simulation

pytestmark = pytest.mark.timeout(1800)


def test_ten_thousand_simulated_worlds():
    simulation.check_seeds(range(10_000))


def test_output_outside_the_dfs_is_whole_wherever_the_namenode_crashes(tmp_path):
    (tmp_path / "data").mkdir()
    with job_crashes.patched_cluster(tmp_path, job_crashes.crash_on_countdown) as cluster:
        assert job_crashes.sweep_job(cluster, tmp_path / "data") >= 16


@pytest.mark.parametrize("example", ["wordcount", "sort", "tfidf", "pagerank"])
def test_a_long_drill(example, tmp_path, capsys):
    examples.find(example).make_input(tmp_path)
    arguments = [example, str(tmp_path), "--seed", str(len(example)), "--rounds", "6"]
    assert invoke(drill, "drill", arguments) == 0
    assert "Passed with seed" in capsys.readouterr().out


def test_a_drill_does_not_pass_a_job_whose_output_varies(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(plan, "FAULTS", [kill_datanode])
    job = tmp_path / "varying.py"
    job.write_text("import os\n\ndef mapper(offset, line):\n    yield offset, os.getpid()\n")
    assert invoke(drill, "drill", [str(job), __file__]) == 1
    assert "different output each time" in capsys.readouterr().err


def add_the_losers_counters(monkeypatch):
    apply = Scheduler._apply

    def apply_and_count(self, event):
        if isinstance(event, Finished) and (job := self._jobs.get(job_of(event.attempt_id))):
            loser = job.attempts.get(event.attempt_id)
            if loser and loser.record.state == "killed" and hasattr(event.outcome, "result"):
                loser.task.run.counters.update(event.outcome.result.counters)
        apply(self, event)

    monkeypatch.setattr(Scheduler, "_apply", apply_and_count)


def keep_finished_reducers_after_a_digest_change(monkeypatch):
    monkeypatch.setattr(ScheduledJob, "_roll_back", lambda self, task: None)


def time_out_by_raw_elapsed_time(monkeypatch):
    monkeypatch.setattr(clock, "MAX_STEP_S", float("inf"))


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (add_the_losers_counters, "wrong counters|bad output"),
        (keep_finished_reducers_after_a_digest_change, "two versions"),
        (time_out_by_raw_elapsed_time, "a working attempt was timed out"),
    ],
)
def test_the_simulation_catches_a_planted_bug(plant, symptom, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        for seed in simulation.QUICK_SEEDS:
            simulation.simulate(seed)


def test_the_sweep_catches_parts_published_one_by_one(tmp_path):
    patches = (job_crashes.crash_on_countdown, job_crashes.publish_parts_one_by_one)
    with (
        job_crashes.patched_cluster(tmp_path, *patches) as cluster,
        pytest.raises(AssertionError, match="partial output"),
    ):
        job_crashes.sweep_job(cluster)


def test_the_reference_job_catches_a_boundary_record_read_twice(tmp_path):
    plant = job_crashes.read_the_boundary_record_twice
    with (
        job_crashes.patched_cluster(tmp_path, plant) as cluster,
        pytest.raises(AssertionError, match="missing or doubled"),
    ):
        job_crashes.check_each_record_is_read_once(cluster.client, "/test")
