"""The long budgets for storage. `MINIDOOP_SOAK_MINUTES` sets how long each timed run lasts."""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from dfs import LocalCluster, wire
from tests.support.storage import sweep
from tests.support.storage.chaos import run_chaos
from tests.support.storage.simulation import SITUATIONS, simulate

MINUTES = float(os.environ.get("MINIDOOP_SOAK_MINUTES", "10"))
SEED = int(os.environ.get("MINIDOOP_SOAK_SEED", random.randrange(10**6)))
pytestmark = pytest.mark.timeout(0)


def test_a_thousand_simulated_clusters_for_each_minute():
    reached = set().union(*(simulate(seed)[1] for seed in range(max(300, int(1000 * MINUTES)))))
    assert reached == SITUATIONS


@pytest.mark.parametrize("name", sweep.OPERATIONS)
def test_every_fault_at_every_step_and_then_a_second_crash(name):
    rng = random.Random(SEED)
    for fault, at in sweep.cases(name):
        _, recovery = sweep.run(name, fault, at)
        if fault == "power cut":
            count = min(len(recovery), max(1, int(MINUTES / 2)))
            for again_at in rng.sample(range(len(recovery)), count):
                sweep.run(name, fault, at, again_at)


def test_chaos(tmp_path):
    print(f"MINIDOOP_SOAK_SEED={SEED}")
    print(run_chaos(tmp_path, SEED, seconds=60 * MINUTES))


def test_full_load_causes_no_false_death_and_no_repair():
    with ExitStack() as stack:
        client = stack.enter_context(LocalCluster()).client
        for _ in range(4 * os.cpu_count()):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        deadline = time.monotonic() + 60 * MINUTES
        while time.monotonic() < deadline:
            data = os.urandom(8 << 20)
            client.write("/file", data, "overwrite", block_size_bytes=1 << 20)
            assert client.read("/file") == data
        assert [each.kind for each in client.namenode.call(wire.Notices())] == ["joined"] * 4
