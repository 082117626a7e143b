"""A seeded world of nodes, jobs and faults around the real scheduler.

One seed picks the cluster, the jobs, the faults and the order of messages. Every action is checked
as it is issued, and every committed output against `scheduler_model`.
"""

import hashlib
import heapq
import random
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from mapreduce import protocol as p
from mapreduce.scheduler import events as e
from mapreduce.scheduler.core import Scheduler
from tests.support import scheduler_model as model

QUICK_SEEDS = range(200)
STEP_S = 0.25
FAULTS_END_S = 8
GIVE_UP_S = 600
TIMEOUT_S = 5
TASK_FAULTS = ["raise", "fatal", "crash", "hang", "slow", "disk full", "skip"]
WORLD_FAULTS = ["kill", "restart", "silence", "cut off", "corrupt", "delete", "suspend"]
RARE_FAULTS = ["cancel", "driver restart"]
# Beside the faults themselves, what some seed must bring about.
CONSEQUENCES = [
    *["lost", "corrupt read", "unreachable", "timeout", "backup won", "zombie", "duplicate"],
    *["rollback", "recomputed", "refused commit", "lost output"],
    *["succeeded", "failed", "cancelled"],
]


@dataclass
class Machine:
    up: e.NodeUp
    alive: bool = True
    reachable: bool = True
    registered: bool = False
    partitions: dict = field(default_factory=dict)  # attempt id: whether it is intact


@dataclass
class SimulatedJob:
    submit: e.Submit
    deterministic: bool
    cancelled: bool = False
    committing: bool = False
    history: object = None
    failures: Counter = field(default_factory=Counter)
    losses: int = 0
    lost_files: set = field(default_factory=set)
    excused: bool = False  # something happened that may fail it at once


class Simulation:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.scheduler = Scheduler()
        self.reached = Counter()
        self.trace = hashlib.sha256()
        self.now = self.suspended_s = 0.0
        self.epoch = self.sequence = 0
        self.agenda = []
        self.jobs = {}
        self.versions = {}
        self.running = {}  # as the scheduler should believe: attempt id -> Launch
        self.silent = set()  # attempts that may fairly be timed out
        self.launched = set()
        self.task_faults = rng.sample(TASK_FAULTS, rng.randint(0, 3))
        slots, hosts = rng.randint(1, 4), rng.randint(1, 4)
        self.machines = {
            f"dn{n}": Machine(e.NodeUp(f"dn{n}", f"host{n % hosts}", slots, f"rack{n % 2}"))
            for n in range(rng.randint(1, 7))
        }
        for machine in self.machines.values():
            self.register(machine)
        for number in range(rng.randint(1, 3)):
            job = self.jobs[f"job{number}"] = self.invent_job(f"job{number}")
            self.later(rng.uniform(0, 2), self.submit, job)
        kinds = rng.sample(WORLD_FAULTS * 3 + RARE_FAULTS, 4)
        for _ in range(rng.randint(0, 8)):
            self.later(rng.uniform(0, FAULTS_END_S), self.inject, rng.choice(kinds))

    def invent_job(self, job_id):
        rng = self.random
        stages, loops = rng.choice(list(model.SHAPES.values()))
        spec = p.JobSpec(
            job_id, [], "out", stages, loops, task_timeout_s=TIMEOUT_S, max_skipped_records=2
        )
        piece = p.Slice(p.InputFile("in", 100, 0), 0, 100)
        nodes = list(self.machines)
        splits = [
            p.Split([piece], rng.sample(nodes, rng.randint(0, min(3, len(nodes)))))
            for _ in range(rng.randint(1, 6))
        ]
        submit = e.Submit(job_id, spec, p.Plan(splits, rng.randint(1, 4)), 0)
        return SimulatedJob(submit, deterministic=rng.random() < 0.5)

    def run(self):
        self.later(STEP_S, self.tick)
        while any(job.history is None for job in self.jobs.values()):
            self.now, _, step, arguments = heapq.heappop(self.agenda)
            assert self.now < GIVE_UP_S, "a job never ended, though the faults did"
            step(*arguments)
        assert not self.running, "attempts outlived their job"
        assert not self.scheduler.job_ids
        return self

    def later(self, delay_s, step, *arguments):
        self.sequence += 1
        heapq.heappush(self.agenda, (self.now + delay_s, self.sequence, step, arguments))

    def tick(self):
        self.tell(e.Tick())
        self.later(STEP_S, self.tick)

    def submit(self, job):
        self.tell(msgspec.structs.replace(job.submit, epoch=self.epoch))

    def register(self, machine):
        self.forget(machine)
        machine.registered = True
        self.tell(machine.up)

    def forget(self, machine):
        node = machine.up.node
        machine.registered = False
        machine.partitions.clear()
        self.running = {id: launch for id, launch in self.running.items() if launch.node != node}

    # The scheduler's actions, each checked

    def tell(self, event):
        actions = self.scheduler.handle(event, self.now + self.suspended_s)
        self.trace.update(msgspec.msgpack.encode([event, actions]))
        for action in actions:
            getattr(self, f"on_{type(action).__name__.lower()}")(action)
        for node in self.machines:
            expected = [id for id, launch in self.running.items() if launch.node == node]
            assert self.scheduler.running(node) == expected

    def on_launch(self, launch):
        order, machine = launch.assignment, self.machines[launch.node]
        job = self.jobs[order.job_id]
        assert machine.registered, "work went to a node known to be down"
        assert not (job.cancelled or job.committing or job.history)
        assert order.attempt_id not in self.launched
        self.launched.add(order.attempt_id)
        self.running[order.attempt_id] = launch
        hosts = [self.machines[other.node].up.host for other in self.running.values()]
        assert hosts.count(machine.up.host) <= machine.up.slots, "a host is over its slots"
        assert all(self.machines[read.node].registered for read in _inputs(order))
        fault = None
        if self.task_faults and self.now < FAULTS_END_S and self.random.random() < 0.15:
            fault = self.random.choice(self.task_faults)
            self.reached[fault] += 1
        duration_s = self.random.uniform(0.2, 0.8) * (20 if fault == "slow" else 1)
        self.later(0.01, self.begin, launch, fault, duration_s)

    def on_kill(self, kill):
        assert self.running.pop(kill.attempt_id).node == kill.node

    def on_commit(self, commit):
        job = self.jobs[commit.job_id]
        assert not (job.cancelled or job.committing)
        job.committing = True
        assert not job.lost_files & {file.location for file in commit.outputs}, "lost output"
        versions = [self.versions[file.location.decode()] for file in commit.outputs]
        outputs, counters = model.reference(
            job.submit.spec, job.submit.plan, model.nonces_behind(versions)
        )
        assert sorted((v.task, v.value) for v in versions) == sorted(outputs.items()), "bad output"
        counted = commit.history.status.counters
        assert {name: counted[name] for name in counters} == counters, "wrong counters"
        assert commit.history.status.skipped_records <= job.submit.spec.max_skipped_records
        if commit.outputs and self.now < FAULTS_END_S and self.random.random() < 0.1:
            lost = self.random.choices(commit.outputs, k=2)
            self.later(0.05, self.lose_output, self.epoch, job, lost)
            return
        error = "the output exists" if self.random.random() < 0.03 else None
        if error:
            self.reached["refused commit"] += 1
            job.excused = True
        self.later(0.05, self.answer_commit, self.epoch, e.Committed(commit.job_id, error))

    def lose_output(self, epoch, job, files):
        if epoch == self.epoch:
            self.reached["lost output"] += 1
            job.committing = False
            job.losses += 1
            job.lost_files |= {file.location for file in files}
            self.tell(e.OutputLost(job.submit.job_id, [file.name for file in files]))

    def answer_commit(self, epoch, committed):
        if epoch == self.epoch:
            self.tell(committed)

    def on_end(self, end):
        job, status = self.jobs[end.job_id], end.history.status
        assert job.history is None
        job.history = end.history
        self.reached[status.state] += 1
        assert (status.state == "cancelled") == job.cancelled
        assert job.committing or status.state != "succeeded"
        for attempt in end.history.attempts:
            assert attempt.state != "running"
            self.reached["backup won"] += attempt.backup and attempt.winner
            self.reached["rollback"] += "different output" in attempt.message
            self.reached["recomputed"] += "Recomputed" in attempt.message
            if "no progress" in attempt.message:
                assert attempt.id in self.silent, "a working attempt was timed out"
                self.reached["timeout"] += 1
                job.failures[attempt.stage, attempt.round, attempt.task] += 1
        if status.state == "failed":
            worn_out = max(job.failures.values(), default=0) >= job.submit.spec.max_attempts
            unlucky = job.losses > (10 if job.deterministic else 2)
            assert job.excused or worn_out or unlucky, f"failed needlessly: {status.failure}"

    # Tasks

    def begin(self, launch, fault, duration_s):
        order, machine = launch.assignment, self.machines[launch.node]
        for read in _inputs(order):
            holder = self.machines[read.node]
            if holder is not machine and not (holder.alive and holder.reachable):
                reason = "unreachable"
            elif read.attempt_id not in holder.partitions:
                reason = "lost"
            elif not holder.partitions[read.attempt_id]:
                reason = "corrupt"
            else:
                continue
            self.reached["corrupt read" if reason == "corrupt" else reason] += 1
            self.jobs[order.job_id].losses += 1
            return self.report(launch, p.FetchFailed(read, reason))
        return self.work(launch, fault, duration_s, 0.0)

    def work(self, launch, fault, duration_s, done_s):
        attempt_id = launch.assignment.attempt_id
        if fault == "hang" or not self.machines[launch.node].alive:
            self.silent.add(attempt_id)
        elif done_s >= duration_s:
            self.report(launch, self.outcome(launch, fault))
        elif attempt_id in self.running or self.random.random() < 0.7:  # a kill can be slow
            self.tell(e.Progress(attempt_id, done_s / duration_s))
            step_s = min(2 * STEP_S, duration_s - done_s + 1e-9)
            self.later(step_s, self.work, launch, fault, duration_s, done_s + step_s)

    def outcome(self, launch, fault):
        order = launch.assignment
        job, task = self.jobs[order.job_id], (order.stage, order.round, order.task)
        job.excused |= fault == "fatal"
        if fault in ("raise", "fatal", "crash"):
            job.failures[task] += 1
            error = p.Fault("map", "ValueError", retry=fault != "fatal")
            return p.Crashed("SIGSEGV") if fault == "crash" else p.Faulted(error)
        if fault == "disk full":
            job.losses += 1
            return p.Interrupted("No space left on device")
        nonce = 0 if job.deterministic else self.random.getrandbits(30)
        reads = _inputs(order)
        value = model.compute(task, [read.checksum for read in reads], order.counters, nonce)
        inputs = [self.versions[read.attempt_id] for read in reads]
        self.versions[order.attempt_id] = model.Version(task, nonce, value, inputs)
        self.machines[launch.node].partitions[order.attempt_id] = True
        skipped = [p.Fault("read", "bad record")] * 2 * (fault == "skip")
        job.failures["skips"] += len(skipped)  # twice two is past the limit
        file = p.OutputFile(repr(task), 1, order.attempt_id.encode())
        return p.Succeeded(
            p.TaskResult(model.counters_of(value), skipped),
            [p.Extent(i, 100, value + i) for i in range(order.partitions)],
            digest=str(value),
            outputs=[file] * model.writes_output(job.submit.spec, order.stage),
        )

    def report(self, launch, outcome):
        if not self.machines[launch.node].alive:
            self.silent.add(launch.assignment.attempt_id)
            return
        finished = e.Finished(launch.assignment.attempt_id, outcome)
        self.later(self.random.uniform(0, 0.1), self.deliver, finished)
        if self.random.random() < 0.05:
            self.reached["duplicate"] += 1
            self.later(self.random.uniform(0, 3), self.deliver, finished)

    def deliver(self, finished):
        self.reached["zombie"] += self.running.pop(finished.attempt_id, None) is None
        self.tell(finished)

    # Faults of the world

    def inject(self, kind):
        rng = self.random
        machine = rng.choice(list(self.machines.values()))
        node, job = machine.up.node, rng.choice(list(self.jobs.values()))
        self.reached[kind] += bool(self.running)
        if kind in ("kill", "restart") and machine.alive:
            machine.alive = False
            if kind == "kill":
                self.later(2, self.tell, e.NodeSuspected(node))
                self.later(3, self.declare_dead, machine)
            self.later(rng.uniform(3.1, 9) if kind == "kill" else 0.3, self.revive, machine)
        elif kind == "silence":
            self.tell(e.NodeSuspected(node))
            self.later(rng.uniform(0, 3), self.tell, e.NodeSuspected(node, False))
        elif kind == "cut off":
            machine.reachable = False
            self.later(rng.uniform(1, 6), setattr, machine, "reachable", True)
        elif kind == "corrupt":
            machine.partitions = dict.fromkeys(machine.partitions, False)
        elif kind == "delete":
            machine.partitions.clear()
        elif kind == "suspend":
            self.suspended_s += 3600
        elif kind == "cancel" and job.submit.job_id in self.scheduler.job_ids:
            job.cancelled = not job.committing
            self.tell(e.Cancel(job.submit.job_id))
        elif kind == "driver restart":
            self.restart_driver()

    def declare_dead(self, machine):
        self.count_loss()
        self.forget(machine)
        self.tell(e.NodeDown(machine.up.node))

    def revive(self, machine):
        self.count_loss()
        machine.alive = True
        self.register(machine)

    def count_loss(self):
        for job in self.jobs.values():
            job.losses += 1

    def restart_driver(self):
        unfinished = [self.jobs[id] for id in self.scheduler.job_ids]
        self.scheduler, self.running = Scheduler(), {}
        self.epoch += 1
        for machine in self.machines.values():
            machine.registered = False
            if machine.alive:
                self.register(machine)
        for job in unfinished:
            job.committing = False
            self.submit(job)


def _inputs(order):
    return [*order.reads, *(read for reads in order.broadcasts.values() for read in reads)]


def simulate(seed):
    try:
        return Simulation(seed).run()
    except AssertionError as error:
        error.add_note(f"Replay with simulate({seed}).")
        raise


def check_seeds(seeds):
    """A fault that no seed reaches has not been tested, so that fails too."""
    reached = sum((simulate(seed).reached for seed in seeds), Counter())
    kinds = TASK_FAULTS + WORLD_FAULTS + RARE_FAULTS + CONSEQUENCES
    assert [kind for kind in kinds if not reached[kind]] == []
    assert reached["succeeded"] > 3 * reached["failed"]
