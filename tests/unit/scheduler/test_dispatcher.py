"""The NameNode's end of the long poll, over a network that loses, repeats and delays."""

import pytest

from dfs.errors import UnavailableError
from dfs.wire import NodeStatus
from mapreduce import protocol as p
from mapreduce import wire
from mapreduce.scheduler.events import Commit, Finished, Submit
from namenode.jobs import dispatcher

SPEC = p.JobSpec("job", [], "file:///out", [p.Stage("map", "splits")])
DONE = p.Succeeded(p.TaskResult({"records": 1}))


class Line:
    """One DataNode of a hundred, with a job of two tasks that only it may run."""

    def __init__(self):
        self.deferred = []
        ids = [f"dn{number}" for number in range(100)]
        nodes = [NodeStatus(id, f"http://{id}", "", "live", 0, "", 0, 0, 0) for id in ids]
        self.dispatcher = dispatcher.Dispatcher(lambda: nodes, self.deferred.append)
        for id in reversed(ids):
            self.session = self.poll(None, 0, id).session
        plan = p.Plan([p.Split([], ["dn0"])] * 2, 1)
        code = wire.Prepare("job", SPEC, b"", "", 1, 1)
        self.dispatcher.submit(Submit("job", SPEC, plan, 0), code)

    def poll(self, session, received, node="dn0"):
        return self.dispatcher.poll(wire.Poll(node, f"http://{node}", node, 1, session, received))

    def finish(self, session, run):
        ends = [Finished(run.assignment.attempt_id, DONE)]
        self.dispatcher.report(wire.Report("dn0", session, [], [], ends))


@pytest.fixture
def line(monkeypatch):
    monkeypatch.setattr(dispatcher, "BUSY_POLL_S", 0)
    monkeypatch.setattr("mapreduce.scheduler.job.placement.RACK_WAIT_S", float("inf"))
    return Line()


def test_instructions_are_sent_until_they_are_confirmed_and_never_after(line):
    lost = line.poll(line.session, 0).items
    assert [type(item) for item in lost] == [wire.Prepare, wire.Run]
    assert line.poll(line.session, 0).items == lost
    assert line.poll(line.session, 2).items == []
    line.finish(line.session, lost[1])
    assert line.poll(line.session, 0).items == []  # a delayed copy of the first poll
    assert [run.assignment.task for run in line.poll(line.session, 2).items] == [1]


def test_a_repeated_report_counts_once(line):
    for received in (0, 2):
        run = line.poll(line.session, received).items[-1]
        line.finish(line.session, run)
        line.finish(line.session, run)
    (commit,) = line.deferred
    assert isinstance(commit, Commit) and commit.history.status.counters["records"] == 2


def test_a_report_from_before_a_restart_is_ignored(line):
    run = line.poll(line.session, 0).items[-1]
    assert line.poll(None, 0).session != line.session
    line.finish(line.session, run)
    assert line.dispatcher.scheduler.attempts("job")[0].state == "lost"


def test_an_assignment_names_only_the_nodes_that_it_needs(line):
    assert line.poll(line.session, 0).items[-1].peers == {"dn0": "http://dn0"}


def test_a_node_that_has_not_registered_gets_no_tasks(line):
    with pytest.raises(UnavailableError, match="registered"):
        line.poll(None, 0, "stranger")
