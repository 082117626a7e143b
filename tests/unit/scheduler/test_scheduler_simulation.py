import os
import subprocess
import sys
from collections import Counter

import pytest

from mapreduce.history import job_of
from mapreduce.scheduler import clock
from mapreduce.scheduler.core import Scheduler
from mapreduce.scheduler.events import Finished
from mapreduce.scheduler.job import ScheduledJob
from tests.support import scheduler_simulation as simulation

SEEDS = range(10_000 if os.environ.get("MINIDOOP_SOAK") == "1" else 200)


@pytest.mark.timeout(1800)
def test_jobs_end_with_the_right_output_under_every_kind_of_fault():
    reached = Counter()
    for seed in SEEDS:
        reached += simulation.simulate(seed).reached
    kinds = simulation.TASK_FAULTS + simulation.WORLD_FAULTS + simulation.RARE_FAULTS
    assert [kind for kind in kinds + simulation.CONSEQUENCES if not reached[kind]] == []
    assert reached["succeeded"] > 3 * reached["failed"]


def test_a_seed_replays_to_the_same_trace_in_a_fresh_process(pytestconfig):
    program = (
        "from tests.support.scheduler_simulation import simulate\n"
        "for seed in range(20): print(simulate(seed).trace.hexdigest())"
    )
    replayed = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "1234"},
        text=True,
    ).split()
    assert replayed == [simulation.simulate(seed).trace.hexdigest() for seed in range(20)]
    assert len(set(replayed)) == 20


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
def test_a_planted_bug_is_caught(plant, symptom, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        for seed in SEEDS:
            simulation.simulate(seed)
