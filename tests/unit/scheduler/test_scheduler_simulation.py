import os
import subprocess
import sys

from tests.support import scheduler_simulation as simulation


def test_jobs_end_with_the_right_output_under_every_kind_of_fault():
    simulation.check_seeds(simulation.QUICK_SEEDS)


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
