"""Clients at work on a real cluster while a seeded schedule breaks it."""

import hashlib
import itertools
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil

from dfs import replica
from dfs.client import Client
from dfs.errors import (
    BlockMissingError,
    ExistsError,
    LeaseError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from tests.support.storage import history
from tests.support.storage.checks import wait_until_tidy
from tests.support.storage.proxy import proxied_cluster
from tests.support.waiting import wait_until

TIMING = {
    "heartbeat_s": 0.2,
    "suspect_s": 0.5,
    "dead_refused_s": 0.75,
    "dead_silent_s": 1.5,
    "repair_delay_s": 0.1,
    "mass_failure_delay_s": 1,
    "safe_mode_s": 2,
    "copy_stall_s": 2,
    "lease_s": 3,
    "connect_s": 1,
    "idle_read_s": 1,
    "block_report_s": 2,
}
KINDS = ["create", "overwrite", "append", "rename", "replace", "delete", "read", "read", "list"]
NAMES, CALLS_PER_FOLDER = "abc", 60
STEADY = random.Random(0).randbytes(300_000)  # a file that is only read, in ranges


def run_chaos(folder, seed, seconds=0):
    """Each fault once, then two at a time until the time is up. Returns what was counted."""
    settings = {"block_size_bytes": "64K", "timing": TIMING}
    with proxied_cluster(folder, **settings) as (cluster, proxy):
        chaos = Chaos(cluster, proxy, seed)
        cluster.client.write("/steady", STEADY, replication=4, block_size_bytes=len(STEADY))
        with ThreadPoolExecutor(3) as pool:
            chaos.workers = [pool.submit(chaos.work, number) for number in range(3)]
            try:
                chaos.break_things(time.monotonic() + seconds)
            finally:
                chaos.stopping.set()
                proxy.parted.clear()
        for worker in chaos.workers:
            worker.result()
        chaos.check()
    left = [each.cmdline() for each in psutil.Process().children(recursive=True)]
    assert not [command for command in left if str(cluster.home.path) in command]
    return chaos.counts


class Chaos:
    def __init__(self, cluster, proxy, seed):
        self.cluster, self.proxy, self.seed, self.rng = cluster, proxy, seed, random.Random(seed)
        self.calls, self.counts = defaultdict(list), Counter()
        self.numbers, self.stopping = itertools.count(), threading.Event()
        self.workers, self.busy = [], set()

    # The clients

    def work(self, worker):
        rng, timing = random.Random(f"{self.seed} {worker}"), self.cluster.settings.timing
        client = Client(home=self.cluster.home.path, timing=timing, direct_reads=worker == 0)
        while not self.stopping.wait(rng.uniform(0, 0.1)):
            number, kind = next(self.numbers), rng.choice(KINDS)
            name, other = rng.sample(NAMES, 2)
            argument = other if kind in ("rename", "replace") else number
            self.busy.add(worker)
            self.call(client, f"/f{number // CALLS_PER_FOLDER}", kind, name, argument)
            with suppress(BlockMissingError, UnavailableError), client.open("/steady") as reader:
                start = rng.randrange(1, len(STEADY) - 100)
                data = b"".join(reader.pieces(start, start + 100))
                assert data == STEADY[start : start + 100], "a reader saw a wrong byte"
            self.busy.discard(worker)

    def call(self, client, folder, kind, name, argument):
        start = time.monotonic()
        try:
            outcome = _perform(client, folder, kind, f"{folder}/{name}", argument)
        except ExistsError:
            outcome = "exists"
        except NotFoundError:
            outcome = {"append": "failed", "list": ()}.get(kind, "not found")
        except (BlockMissingError, LeaseError, StorageError):
            outcome = "failed"
        except UnavailableError:
            outcome = "unknown"
        self.counts[outcome if outcome in ("failed", "unknown") else "answered"] += 1
        if outcome != "failed":  # then it must have had no effect
            call = history.Call(start, time.monotonic(), kind, name, argument, outcome)
            self.calls[folder].append(call)
        return outcome

    # The faults

    def break_things(self, deadline):
        faults = [self.kill_datanode, self.kill_namenode, self.pause, self.part, self.lose_messages]
        self.corrupt()
        for fault in self.rng.sample(faults, len(faults)):
            self.hold(fault(self.rng.choice(self.cluster.datanodes)))
        while time.monotonic() < deadline and not self.has_failed():
            victims = self.rng.sample(self.cluster.datanodes, 2)
            first, second = self.rng.sample(faults, 2)
            if self.rng.random() < 0.1:
                self.hold(self.kill_everything())
            elif self.rng.random() < 0.1:
                self.hold(self.pause("namenode"))
            else:  # a daemon is revived last, since that waits for it to join
                first, second = sorted([first, second], key=faults.index)
                self.hold(first(victims[0]), second(victims[1]))
            if self.rng.random() < 0.3:
                self.corrupt()

    def has_failed(self):
        return any(worker.done() for worker in self.workers)

    def hold(self, *faults):
        with ExitStack() as stack:
            for fault in faults:
                self.counts[stack.enter_context(fault)] += 1
            wait_until(lambda: self.busy or self.has_failed(), "the fault to meet live work")
            time.sleep(self.rng.uniform(0.3, 2.5))
        for name in ["namenode", *self.cluster.datanodes]:
            assert self.cluster.pid(name), (self.cluster.directory(name) / "stderr.log").read_text()

    @contextmanager
    def kill_datanode(self, name):
        self.cluster.kill(name)
        yield "kill a DataNode"
        self.cluster.revive(name)

    @contextmanager
    def kill_namenode(self, _):
        self.cluster.kill("namenode")
        yield "kill the NameNode"
        self.cluster.revive("namenode")

    @contextmanager
    def kill_everything(self):
        # One DataNode at a time outlives the rest, or clients would conclude there is no cluster.
        *others, last = self.rng.sample(self.cluster.datanodes, 4)
        for name in ["namenode", *others]:
            self.cluster.kill(name)
        self.cluster.revive(others[0])
        self.cluster.kill(last)
        yield "kill everything"
        self.cluster.start()

    @contextmanager
    def pause(self, name):
        self.cluster.pause(name)
        try:
            yield "pause"
        finally:
            self.cluster.resume(name)

    @contextmanager
    def part(self, name):
        others = ["client", "namenode", *self.cluster.datanodes]
        inward, outward = {(each, name) for each in others}, {(name, each) for each in others}
        self.proxy.parted |= self.rng.choice([inward, outward, inward | outward])
        yield "partition"
        self.proxy.parted.clear()

    @contextmanager
    def lose_messages(self, _):
        before = self.proxy.spoiled
        self.proxy.lose_some(0.1)
        yield "lose messages"
        if self.cluster.pid("namenode"):  # else there may be no messages
            wait_until(lambda: self.proxy.spoiled > before or self.has_failed(), "a lost message")
        self.proxy.lose_some(0)

    def corrupt(self):
        """Only dn1's disk rots, so every acknowledged block keeps a good replica."""
        steady = next(self.cluster.client.locate(["/steady"])).blocks[0].block
        folder = self.cluster.directory("dn1") / "replicas"
        wait_until((folder / steady.id).exists, "dn1 to hold the steady file")
        for path in [folder / steady.id, *list(folder.iterdir())[:5]]:
            with suppress(FileNotFoundError), open(path, "r+b") as file:
                size_bytes = replica.data_bytes(file.seek(0, 2))
                file.seek(-size_bytes, 2)
                file.write(self.rng.randbytes(size_bytes))
        self.counts["corrupt"] += 1

        def is_replaced():
            with suppress(FileNotFoundError):
                return (folder / steady.id).read_bytes().endswith(STEADY)

        wait_until(lambda: is_replaced() or self.has_failed(), "readers to have the rot mended")

    # The verdict

    def check(self):
        wait_until_tidy(self.cluster)
        client = Client(home=self.cluster.home.path)
        for folder, calls in self.calls.items():
            for name in NAMES:
                outcome = self.call(client, folder, "read", name, None)
                assert outcome not in ("failed", "unknown"), f"{folder}/{name} cannot be read"
            assert history.is_linearizable(calls), "\n".join(map(str, [folder, *calls]))
        assert self.counts["answered"] > self.counts["failed"] + self.counts["unknown"]


def _perform(client, folder, kind, path, argument):
    if kind == "read":
        return hashlib.sha256(client.read(path)).hexdigest()
    if kind == "list":
        return tuple(each.path.rpartition("/")[2] for each in client.listdir(folder))
    if kind == "delete":
        client.delete(path, trash=False)
    elif kind in ("rename", "replace"):
        client.rename(path, f"{folder}/{argument}", overwrite=kind == "replace")
    else:
        client.write(path, history.payload(argument), kind)
    return "ok"
