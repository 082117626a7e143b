"""The block manager under seeded faults, judged by an independent model."""

import os
import subprocess
import sys

from tests.support.docs import ROOT
from tests.support.storage.simulation import SITUATIONS, simulate


def test_promises_hold_and_every_situation_is_reached():
    reached = set().union(*(simulate(seed)[1] for seed in range(300)))
    assert reached == SITUATIONS


def test_a_node_drains_after_the_only_other_rack_has_left():
    assert "a node is decommissioned" in simulate(6438)[1]


def test_a_seed_replays_to_the_same_trace_in_a_fresh_process():
    command = [sys.executable, "-m", "tests.support.storage.simulation", "11"]
    env = os.environ | {"PYTHONHASHSEED": "random"}
    replay = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True)
    assert replay.stdout.strip() == simulate(11)[0] != simulate(12)[0]
