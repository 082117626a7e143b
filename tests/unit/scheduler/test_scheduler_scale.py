"""Costs in lines of Python executed, and times in simulated seconds, so load changes neither."""

import sys
from collections import defaultdict
from statistics import mean

import pytest

from mapreduce.scheduler import events as e
from tests.support.scheduler_scale import TimedCluster


class CountingCluster(TimedCluster):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.lines = defaultdict(list)

    def handle(self, event):
        executed = 0

        def count(*_):
            nonlocal executed
            executed += 1
            return count

        before = sys.gettrace()
        sys.settrace(count)
        try:
            return super().handle(event)
        finally:
            sys.settrace(before)
            self.lines[type(event)].append(executed)


def test_an_assignment_or_a_report_costs_the_same_on_a_hundred_times_the_nodes():
    small, large = CountingCluster(10, maps=60), CountingCluster(1000, maps=6000)
    small.run(), large.run()
    for kind in (e.Finished, e.Progress):
        assert mean(large.lines[kind]) < 1.25 * mean(small.lines[kind])


def test_nearly_all_maps_are_local_on_a_large_cluster():
    counters = TimedCluster(100, maps=2000).run().status.counters
    assert counters["local_map_tasks"] >= 0.95 * counters["map_tasks"]


def laptop(task_s=lambda node, order: 1.0):
    """Four nodes on two cores. Maps take two thirds of the job, as in a word count."""
    return TimedCluster(
        4, maps=8, reducers=8, one_host=True, task_s=lambda n, o: task_s(n, o) * (1.6, 0.8)[o.stage]
    )


@pytest.mark.parametrize("stage", [0, 1])
@pytest.mark.parametrize("task", range(8))
def test_one_task_twenty_times_slower_adds_under_half_to_a_job(stage, task):
    slowed = []

    def task_s(node, order):
        if (order.stage, order.task) == (stage, task) and not slowed:
            slowed.append(order)
            return 20.0
        return 1.0

    assert laptop(task_s).run().status.elapsed_s <= 1.5 * laptop().run().status.elapsed_s


@pytest.mark.parametrize("node", ["dn1", "dn2", "dn3", "dn4"])
def test_losing_one_of_four_nodes_halfway_adds_under_two_fifths_to_a_job(node):
    undisturbed_s = laptop().run().status.elapsed_s
    cluster = laptop()
    cluster.kill(node, at_s=undisturbed_s / 2 + 0.1)
    history = cluster.run()
    assert len(history.attempts) > 16
    assert history.status.elapsed_s <= 1.4 * undisturbed_s
