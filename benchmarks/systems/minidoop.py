"""minidoop with its default settings."""

import json
import os
import random
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest import mock

import mapreduce
from benchmarks import checks
from benchmarks.checks import require
from benchmarks.data import SMALL_FILES, Data
from benchmarks.systems.common import BIN, JOBS, STATUS_CALLS, System, command, resident_mb, timed
from dfs import LocalCluster

GIBIBYTE = 1 << 30


class Minidoop(System):
    def __init__(self, data: Data, **settings: Any) -> None:
        super().__init__(data)
        self.cluster = LocalCluster(**settings).start()
        os.environ.update(self.cluster.env)
        self.client, self.filesystem = self.cluster.client, self.cluster.filesystem
        self.webhdfs_url = self.cluster.url
        self.webhdfs_query = f"delegation={self.cluster.token}"
        self._undisturbed_s = 0.0

    def close(self) -> None:
        self.cluster.close()

    def store(self, local: Path, path: str) -> float:
        def copy() -> None:
            with open(local, "rb", buffering=0) as source, self.client.create(path) as target:
                while piece := source.read(256 << 10):
                    target.write(piece)

        return timed(copy)

    def cat_command(self, pattern: str) -> list[Any]:
        return [BIN / "dfs", "cat", pattern]

    def remove(self, path: str) -> None:
        summary = self.client.summarize(path)
        self.client.delete(path, recursive=True, trash=False)
        if summary.size_bytes > 1 << 10:
            self._settle()

    def _settle(self) -> None:
        """Wait until the DataNodes have stopped deleting and copying."""
        before, used = None, [-1]
        while used != before:
            time.sleep(1.1)
            before, used = used, [node.used_bytes for node in self.client.status().datanodes]

    def run_job(self, job: str, source: str, output: str) -> float:
        params = {"rounds": 10} if job == "pagerank" else {}
        return timed(lambda: mapreduce.load_job(job, params).run(source, output))

    # Jobs

    def wordcount(self) -> float:
        self._undisturbed_s = super().wordcount()
        return self._undisturbed_s

    def tiny_command(self) -> float:
        words = "run", "wordcount", self.stored("tiny.txt"), "/out"
        seconds = command(BIN / "mapreduce", *words, stderr=subprocess.DEVNULL)
        self.check_output(checks.wordcount, "tiny.txt")
        return seconds

    def streaming(self) -> float:
        words = ["-files", "map.py,reduce.py", "-mapper", "map.py", "-reducer", "reduce.py"]
        words += ["-numReduceTasks", "4", "-input", self.stored("text40.txt"), "-output", "/out"]
        quiet = subprocess.DEVNULL
        seconds = command(BIN / "mapreduce", "streaming", *words, cwd=JOBS, stderr=quiet)
        self.check_output(checks.wordcount, "text40.txt")
        return seconds

    def wordcount_one_core(self) -> float:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cores)])  # the daemons and their tasks inherit it
        try:
            with mock.patch.dict(os.environ), closing(Minidoop(self.data, slots=1)) as confined:
                return confined.wordcount()
        finally:
            os.sched_setaffinity(0, cores)

    def _tenfold(self, job: str, name: str, check: checks.Check, warm_up: str) -> float:
        for other in self._stored - {name, warm_up}:  # for the disk's sake
            self.remove(f"/{other}")
        self._stored &= {name, warm_up}
        return self.job(job, name, check, warm_up)

    def wordcount_tenfold(self) -> float:
        return self._tenfold("wordcount", "text3200.txt", checks.wordcount, "text40.txt")

    def index_tenfold(self) -> float:
        return self._tenfold("index", "text3200.txt", checks.index, "text40.txt")

    def sort_tenfold(self) -> float:
        return self._tenfold("sort", "sort5000.txt", checks.sort, "sort50.txt")

    # Storage

    def put_command(self) -> float:
        seconds = command(BIN / "dfs", "put", self.data["random1g.bin"], "/copy")
        self.check_copy("/copy")
        return seconds

    def put_fsspec(self) -> float:
        seconds = timed(lambda: self.filesystem.put(str(self.data["random1g.bin"]), "/copy"))
        self.check_copy("/copy")
        return seconds

    def read(self) -> float:
        path = self.stored("random1g.bin")
        return timed(lambda: _require_all(self.client.open(path).pieces()))

    def read_command(self) -> float:
        return command(*self.cat_command(self.stored("random1g.bin")))

    def read_fsspec(self) -> float:
        with self.filesystem.open(self.stored("random1g.bin")) as file:
            return timed(lambda: _require_all(iter(lambda: file.read(1 << 20), b"")))

    def create(self) -> float:
        seconds = timed(lambda: [self.client.write(f"/many/{n}", bytes(1024)) for n in range(500)])
        require(self.client.summarize("/many").size_bytes == 500 * 1024, "files are missing")
        self.remove("/many")
        return seconds

    def put_folder(self) -> float:
        folder = self.data.small_files()
        seconds = command(BIN / "dfs", "put", folder, "/many")
        local = {f"/many/{path.name}": path.read_bytes() for path in folder.iterdir()}
        require(self.filesystem.cat(list(local)) == local, "other files")
        self.remove("/many")
        return seconds

    def stat_bulk(self) -> float:
        paths = [f"/many/{number}" for number in range(SMALL_FILES)]
        self.client.mkdir(*paths)
        seconds = timed(lambda: require(all(self.client.stat_many(paths)), "paths are missing"))
        self.remove("/many")
        return seconds

    def stat(self) -> float:
        path = self.stored("tiny.txt")
        return timed(lambda: [self.client.stat(path) for _ in range(STATUS_CALLS)])

    def ls(self) -> float:
        self.stored("tiny.txt")
        return command(BIN / "dfs", "ls", "/")

    def start(self) -> float:
        return _fresh_cluster()[0]

    def memory(self) -> float:
        return _fresh_cluster()[1]

    # Recovery

    def repair(self) -> float:
        with LocalCluster() as cluster:
            cluster.filesystem.put(str(self.data["random1g.bin"]), "/file")

            def lose_a_node() -> None:
                cluster.kill("dn1")
                while any(
                    {node.id for node in block.datanodes} != {"dn2", "dn3", "dn4"}
                    for block in next(cluster.client.locate(["/file"])).blocks
                ):
                    time.sleep(0.05)

            seconds = timed(lose_a_node)
            command(BIN / "dfs", "fsck", env=os.environ | cluster.env)
        return seconds

    def killed(self) -> float:
        victim = random.choice(self.cluster.datanodes)

        def disturbed() -> None:
            job = mapreduce.load_job("wordcount").submit("/text320.txt", "/out")
            time.sleep(self._undisturbed_s / 2)
            require(job.state == "running", "the job ended before the fault")
            self.cluster.kill(victim)
            job.wait()

        self.wordcount()  # which also warms the node that was last revived
        seconds = timed(disturbed)
        self.cluster.revive(victim)
        self.check_output(checks.wordcount, "text320.txt")
        return seconds

    def straggler(self) -> float:
        source = self.stored("text320.txt")
        with tempfile.TemporaryDirectory() as folder:
            job = mapreduce.load_job(JOBS / "straggler.py", {"folder": folder})
            seconds = timed(lambda: job.run(source, "/out"))
            require(os.listdir(folder), "no task was slowed")
        self.check_output(checks.wordcount, "text320.txt")
        return seconds


def _require_all(pieces: Any) -> None:
    require(sum(map(len, pieces)) == GIBIBYTE, "the file is cut short")


def _fresh_cluster() -> tuple[float, float]:
    """The seconds that it takes to start, and its idle memory."""
    with tempfile.TemporaryDirectory() as home:
        dfs, env = BIN / "dfs", os.environ | {"DFS_HOME": home}
        try:
            seconds = command(dfs, "cluster", "start", "--port", "0", env=env)
            report = subprocess.check_output([dfs, "cluster", "status", "--json"], env=env)
            status = json.loads(report)
            daemons = [status["namenode"], *status["datanodes"]]
            return seconds, resident_mb(daemon["pid"] for daemon in daemons)
        finally:
            command(dfs, "cluster", "stop", env=env)
