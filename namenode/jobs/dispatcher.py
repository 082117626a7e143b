"""Connects the scheduler to the DataNodes: their news becomes events, and actions instructions."""

import threading
import time
from collections.abc import Callable
from itertools import chain
from typing import assert_never

from dfs.errors import UnavailableError
from dfs.wire import NodeStatus
from mapreduce import wire
from mapreduce.scheduler.core import Scheduler
from mapreduce.scheduler.events import (
    Action,
    Commit,
    End,
    Event,
    Kill,
    Launch,
    NodeDown,
    NodeSuspected,
    NodeUp,
    OutputLost,
    Submit,
    Tick,
)
from namenode.jobs.namespace import stranded_outputs
from namenode.jobs.sessions import Session

# While jobs run, polls are brief, so that a killed node is soon missed.
BUSY_POLL_S = 0.5
IDLE_POLL_S = 5.0
NEWCOMER_S = 2.0
WORKING_STATES = ("live", "suspect", "decommissioning")


class Dispatcher:
    """`defer` is given the actions that need the disk. It is called under the lock."""

    def __init__(
        self, nodes: Callable[[], list[NodeStatus]], defer: Callable[[Commit | End], object]
    ) -> None:
        self.lock = threading.RLock()
        self.scheduler = Scheduler()
        self._nodes = nodes
        self._defer = defer
        self._sessions: dict[str, Session] = {}
        self._admitted = threading.Condition(self.lock)
        self._known_urls: set[str] = set()
        self._code: dict[str, wire.Prepare] = {}

    def submit(self, event: Submit, code: wire.Prepare) -> None:
        with self.lock:
            actions = self.scheduler.handle(event, time.monotonic())
            self._code[event.job_id] = code
            self._perform(actions)

    def handle(self, event: Event) -> None:
        with self.lock:
            self._perform(self.scheduler.handle(event, time.monotonic()))

    def poll(self, poll: wire.Poll) -> wire.Instructions:
        with self.lock:
            session = self._sessions.get(poll.node)
            if session and session.id == poll.session:
                wait_s = BUSY_POLL_S if self._code else IDLE_POLL_S
                return wire.Instructions(session.id, session.collect(poll.received, wait_s))
        return wire.Instructions(self._admit(poll).id, [])

    def report(self, report: wire.Report) -> None:
        with self.lock:
            session = self._sessions.get(report.node)
            if session and session.id == report.session:
                events: list[Event] = [*report.progress, *report.finished]
                for event in events:
                    self.handle(event)

    def wait_for_newcomers(self) -> None:
        """A node polls a moment after it registers. Work placed before that would pass it by."""
        live = {node.url for node in self._nodes() if node.state == "live"}
        with self._admitted:
            self._admitted.wait_for(lambda: live <= self._known_urls, NEWCOMER_S)
            self._known_urls |= live  # one that never polls holds up only one job

    def tick(self) -> None:
        """A node that is given up wrongly loses only its work in hand, so the verdict is quick."""
        with self.lock:
            sessions = {session: session.is_away for session in self._sessions.values()}
        states = {node.id: node.state for node in self._nodes()}
        for session, is_away in sessions.items():
            state = states.get(session.node)
            gone = state not in WORKING_STATES or (is_away and session.refuses_connections())
            with self.lock:
                if self._sessions.get(session.node) is not session:
                    continue
                if gone:
                    del self._sessions[session.node]
                    self.handle(NodeDown(session.node))
                elif session.suspect != (state != "live"):
                    session.suspect = state != "live"
                    self.handle(NodeSuspected(session.node, session.suspect))
        self.handle(Tick())

    def _admit(self, poll: wire.Poll) -> Session:
        node = next((node for node in self._nodes() if node.id == poll.node), None)
        if node is None or node.url != poll.url or node.state not in WORKING_STATES:
            raise UnavailableError(f"{poll.node} gets no tasks until it has registered")
        session = Session(poll.node, poll.url, threading.Condition(self.lock))
        with self.lock:
            self._sessions[poll.node] = session
            self.handle(NodeUp(poll.node, poll.host, poll.slots, node.rack))
            self._known_urls.add(poll.url)
            self._admitted.notify_all()
        return session

    def _perform(self, actions: list[Action]) -> None:
        # Commits come last, since the answer to one may start attempts of its own.
        for action in sorted(actions, key=lambda action: isinstance(action, Commit)):
            match action:
                case Launch():
                    self._launch(action)
                case Kill(node, attempt_id):
                    if session := self._sessions.get(node):
                        session.send(wire.Stop(attempt_id))
                case Commit(job_id, outputs):
                    spec = self._code[job_id].spec
                    if lost := stranded_outputs(spec, outputs, self._sessions.keys()):
                        self.handle(OutputLost(job_id, lost))
                    else:
                        self._defer(action)
                case End(job_id):
                    del self._code[job_id]
                    self._defer(action)
                    for session in self._sessions.values():
                        if job_id in session.prepared:
                            session.prepared.remove(job_id)
                            session.send(wire.Forget(job_id))
                case _:
                    assert_never(action)

    def _launch(self, launch: Launch) -> None:
        session, job_id = self._sessions[launch.node], launch.assignment.job_id
        if job_id not in session.prepared:
            session.prepared.add(job_id)
            session.send(self._code[job_id])
        assignment = launch.assignment
        reads = chain(assignment.reads, *assignment.broadcasts.values())
        nodes = {launch.node, *(read.node for read in reads)} & self._sessions.keys()
        session.send(wire.Run(assignment, {node: self._sessions[node].url for node in nodes}))
