"""Scripted stories, one rule each. No time passes but what a story says."""

import pytest

from dfs.errors import InvalidError
from mapreduce import protocol as p
from mapreduce.scheduler import events as e
from mapreduce.scheduler.core import Scheduler
from tests.support.scheduler_model import SHAPES

RAISED = p.Faulted(p.Fault("map", "ValueError: bad", position=p.Position("dfs:///a", 7)))


class Story:
    def __init__(self, nodes=2, slots=1, one_host=False, racks=None):
        self.scheduler, self.now = Scheduler(), 0.0
        self.running, self.ended, self.commits = {}, {}, []
        for n in range(1, nodes + 1):
            node = f"dn{n}"
            self.tell(
                e.NodeUp(node, "h" if one_host else node, slots, racks[n - 1] if racks else "")
            )

    def tell(self, event):
        launches = []
        for action in self.scheduler.handle(event, self.now):
            match action:
                case e.Launch():
                    launches.append(action)
                    self.running[action.assignment.attempt_id] = action
                case e.Kill():
                    del self.running[action.attempt_id]
                case e.Commit():
                    self.commits.append(action)
                case e.End():
                    self.ended[action.job_id] = action.history.status
        return launches

    def submit(self, homes, shape="classic", id="job", reducers=1, **options):
        piece = p.Slice(p.InputFile("in", 10, 0), 0, 10)
        plan = p.Plan([p.Split([piece], home.split()) for home in homes], reducers)
        return self.tell(e.Submit(id, p.JobSpec(id, [], "out", *SHAPES[shape], **options), plan, 0))

    def finish(self, launch, outcome=None, digest="same", skipped=0, **counters):
        order = launch.assignment
        result = p.TaskResult(counters, [RAISED.fault] * skipped)
        success = p.Succeeded(result, [p.Extent(0, 10, 0)] * order.partitions, digest)
        self.running.pop(order.attempt_id, None)
        return self.tell(e.Finished(order.attempt_id, outcome or success))

    def wait(self, seconds):
        launches = []
        for _ in range(round(seconds * 4)):
            self.now += 0.25
            launches += self.tell(e.Tick())
        return launches

    def failure(self):
        return self.ended["job"].failure.message


def where(launches):
    return [(launch.assignment.stage, launch.assignment.task, launch.node) for launch in launches]


def unreadable(launch, reason):
    return p.FetchFailed(launch.assignment.reads[0], reason)


def test_a_task_waits_for_its_node_then_its_rack_then_takes_any():
    story = Story(nodes=3, racks=["a", "b", "a"])
    assert where(story.submit(["dn1"] * 3)) == [(0, 0, "dn1")]
    assert story.wait(0.25) == []
    assert where(story.wait(0.25)) == [(0, 1, "dn3")]
    assert story.wait(0.25) == []
    assert where(story.wait(0.25)) == [(0, 2, "dn2")]
    assert [a.locality for a in story.scheduler.attempts("job")] == ["node", "rack", "remote"]


def test_a_task_whose_nodes_are_all_down_does_not_wait():
    assert len(Story().submit(["dn9"])) == 1


def test_nodes_on_one_host_share_its_slots_and_take_turns():
    story = Story(nodes=4, slots=2, one_host=True)
    launches = story.submit(["dn1 dn2 dn3 dn4"] * 8)
    assert len(launches) == story.scheduler.slots == 2
    for n in range(6):
        launches += story.finish(launches[n])
    assert [launch.node for launch in launches] == ["dn1", "dn2", "dn3", "dn4"] * 2


def test_a_job_of_lone_tasks_stays_on_one_warm_node():
    story = Story(nodes=4, slots=2, one_host=True)
    [map] = story.submit(["dn2 dn3"])
    [reduce] = story.finish(map)
    assert reduce.node == map.node


def test_jobs_take_turns_when_they_outnumber_the_slots():
    story = Story(nodes=1)
    [launch] = story.submit([""] * 9, id="a")
    story.submit([""] * 9, id="b"), story.submit([""] * 9, id="c")
    turns = ""
    for _ in range(6):
        [launch] = story.finish(launch)
        turns += launch.assignment.job_id
    assert turns == "bcabca"


def test_a_late_job_gets_half_the_slots():
    story = Story(nodes=1, slots=4)
    first = story.submit([""] * 20, id="a")
    story.submit([""] * 20, id="b")
    for launch in first:
        story.finish(launch)
    assert sorted(x.assignment.job_id for x in story.running.values()) == list("aabb")


def test_a_failing_task_is_tried_on_other_nodes_and_then_fails_the_job():
    story = Story(nodes=3)
    launches = story.submit(["dn1"])
    for n in range(4):
        launches += story.finish(launches[n], RAISED)
    assert len(launches) == 4
    assert {launch.node for launch in launches[:3]} == {"dn1", "dn2", "dn3"}
    assert story.failure() == "map task 0 failed 4 times in dfs:///a, byte 7: ValueError: bad"


def test_a_fault_that_must_recur_is_not_retried_and_stops_the_other_tasks():
    story = Story()
    first, _ = story.submit(["", ""])
    assert story.finish(first, p.Faulted(p.Fault("read", "not UTF-8", retry=False))) == []
    assert "not UTF-8" in story.failure()
    assert story.running == {}


def test_lost_attempts_are_not_failures_but_stop_after_ten_reruns():
    story = Story(nodes=1)
    story.submit([""])
    reruns = [story.tell(e.NodeUp("dn1", "dn1", 1)) for _ in range(11)]
    assert list(map(len, reruns)) == [1] * 10 + [0]
    assert "lost 11 times" in story.failure()


def test_a_node_that_keeps_failing_tasks_is_avoided_for_a_minute():
    story = Story(one_host=True)
    for n in range(3):
        [bad] = story.submit(["dn1"], "map only", id=f"j{n}")
        [good] = story.finish(bad, RAISED)
        story.finish(good)
    [avoided] = story.submit(["dn1"], "map only")
    assert avoided.node == "dn2"
    story.finish(avoided)
    story.wait(61)
    assert story.submit(["dn1"], id="later")[0].node == "dn1"


@pytest.mark.parametrize("reason", ["lost", "corrupt"])
def test_an_unreadable_partition_reruns_its_writer_and_blames_no_reader(reason):
    story = Story()
    [map] = story.submit([""], max_attempts=1)
    [reduce] = story.finish(map, records=5)
    [again] = story.finish(reduce, unreadable(reduce, reason))
    [reduce] = story.finish(again, records=5)
    assert reduce.assignment.reads[0].attempt_id == again.assignment.attempt_id
    story.finish(reduce)
    counters = story.commits[0].history.status.counters
    assert counters == {"records": 5, "map_tasks": 1, "reduce_tasks": 1}


def test_the_third_failed_fetch_reruns_the_map_on_another_node():
    story = Story(nodes=3)
    [launch] = story.finish(*story.submit(["dn1"]))
    stages = []
    for _ in range(3):
        [launch] = story.finish(launch, unreadable(launch, "unreachable"))
        stages.append(launch.assignment.stage)
    assert stages == [1, 1, 0]
    assert launch.node != "dn1"


def test_lost_partitions_are_recomputed_through_a_chain_for_unfinished_tasks_only():
    story = Story(nodes=1)
    [launch] = story.submit([""], "chain")
    for _ in range(3):
        [launch] = story.finish(launch)
    assert launch.assignment.stage == 2
    [launch] = story.tell(e.NodeUp("dn1", "dn1", 1))
    stages = []
    while not story.commits:
        stages.append(launch.assignment.stage)
        [launch] = story.finish(launch) or [None]
    assert stages == [0, 1, 2, 2]


def test_a_running_reducer_that_has_its_input_needs_no_rerun():
    story = Story()
    maps = story.submit(["dn1", "dn2"])
    story.finish(maps[0])
    [reduce] = story.finish(maps[1])
    assert story.tell(e.NodeDown({"dn1": "dn2", "dn2": "dn1"}[reduce.node])) == []
    story.finish(reduce)
    assert story.commits


def test_a_new_digest_reruns_finished_reducers_and_the_third_fails_the_job():
    story = Story(nodes=1)
    [map] = story.submit([""], reducers=2)
    for version in range(3):
        [first] = story.finish(map, digest=str(version))
        assert where([first]) == [(1, 0, "dn1")]
        [second] = story.finish(first)
        [map] = story.finish(second, unreadable(second, "lost"))
    assert story.finish(map, digest="yet another") == []
    assert "deterministic" in story.failure()


def test_a_backup_goes_before_waiting_tasks_and_the_first_finisher_wins():
    story = Story(nodes=4, slots=2, one_host=True)
    slow, quick = story.submit([""] * 6)
    story.wait(2)
    [backup] = story.finish(quick, records=1)
    assert backup.assignment.task == slow.assignment.task
    assert backup.node != slow.node
    story.finish(backup, records=1)
    assert slow.assignment.attempt_id not in story.running
    story.finish(slow, records=100)
    assert story.scheduler.status("job").counters["records"] == 2


@pytest.mark.parametrize(("progress", "options"), [(0.6, {}), (0.0, {"backups": False})])
def test_no_backup_for_a_task_that_keeps_pace_or_a_job_that_wants_none(progress, options):
    story = Story()
    other, quick = story.submit(["", ""], **options)
    story.wait(2)
    story.tell(e.Progress(other.assignment.attempt_id, progress))
    assert story.finish(quick) + story.wait(0.25) == []


def test_an_attempt_on_a_silent_node_gets_a_backup_at_once():
    story = Story()
    story.submit(["dn1"])
    assert where(story.tell(e.NodeSuspected("dn1")) + story.wait(0.25)) == [(0, 0, "dn2")]


def test_a_timeout_counts_only_observed_time_without_progress():
    story = Story(nodes=1)
    [launch] = story.submit([""], task_timeout_s=10, max_attempts=1)
    story.now += 86400
    story.wait(9)
    story.tell(e.Progress(launch.assignment.attempt_id, 0.1))
    story.wait(10)
    assert not story.ended
    story.wait(0.25)
    assert "no progress for 10 s" in story.failure()


def test_the_limit_on_skipped_records_is_for_the_whole_job():
    story = Story()
    first, second = story.submit(["", ""], max_skipped_records=3)
    story.finish(first, skipped=2)
    assert not story.ended
    story.finish(second, skipped=2)
    assert "4 records are bad" in story.failure()


def test_too_many_counters_fail_the_job():
    story = Story()
    story.finish(*story.submit([""]), **{f"c{n}": 1 for n in range(1001)})
    assert "1,000 counters" in story.failure()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"reducers": 10**9}, "100,000 tasks"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"task_timeout_s": float("nan")}, "task_timeout_s"),
    ],
)
def test_an_impossible_job_is_refused(options, problem):
    with pytest.raises(InvalidError, match=problem):
        Story().submit([""], **options)


def test_cancel_wins_before_the_commit_and_loses_after_it():
    story = Story()
    story.submit([""], id="early")
    story.finish(*story.submit([""], "map only", id="late"))
    story.tell(e.Cancel("early")), story.tell(e.Cancel("late")), story.tell(e.Committed("late"))
    assert {id: s.state for id, s in story.ended.items()} == {
        "early": "cancelled",
        "late": "succeeded",
    }
    assert story.running == {}


def test_a_job_without_nodes_fails_after_a_minute():
    story = Story(nodes=0)
    story.submit([""])
    story.wait(59)
    assert not story.ended
    story.wait(2)
    assert "No DataNode" in story.failure()
