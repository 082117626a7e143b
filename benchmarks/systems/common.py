"""Timing, and the measurements that are the same for every system."""

import filecmp
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import psutil
import requests

from benchmarks import checks
from benchmarks.checks import Check, require
from benchmarks.data import Data

BIN = Path(sys.executable).parent
JOBS = Path(__file__).parents[1] / "jobs"
STATUS_CALLS = 2000


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(*words: Any, **options: Any) -> float:
    """The time of a whole command."""
    options.setdefault("stdout", subprocess.DEVNULL)
    return timed(lambda: subprocess.run([str(word) for word in words], check=True, **options))


def resident_mb(pids: Iterable[int]) -> float:
    time.sleep(2)
    daemons = [psutil.Process(pid) for pid in pids]
    everyone = daemons + [child for each in daemons for child in each.children(recursive=True)]
    return sum(process.memory_info().rss for process in everyone) / 1e6


class Driven:
    """A program that answers each line of arguments with the seconds that they took."""

    def __init__(self, *words: Any) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, bufsize=1)

    def __call__(self, *arguments: object) -> float:
        print(*arguments, sep="\t", file=self._process.stdin)
        assert self._process.stdout
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


class System:
    """One with a DFS. Subclasses say how to store, print and remove files, and how to run a job."""

    webhdfs_url: str
    webhdfs_query: str

    def __init__(self, data: Data) -> None:
        self.data = data
        self._stored: set[str] = set()
        self._warmed: set[str] = set()

    def store(self, local: Path, path: str) -> float:
        raise NotImplementedError

    def cat_command(self, pattern: str) -> list[Any]:
        raise NotImplementedError

    def remove(self, path: str) -> None:
        raise NotImplementedError

    def run_job(self, job: str, source: str, output: str) -> float:
        raise NotImplementedError

    def stored(self, name: str) -> str:
        if name not in self._stored:
            self.store(self.data[name], f"/{name}")
            self._stored.add(name)
        return f"/{name}"

    def check_output(self, check: Check, name: str) -> None:
        with subprocess.Popen(self.cat_command("/out/part-*"), stdout=subprocess.PIPE) as cat:
            assert cat.stdout
            check(cat.stdout, self.data[name])
        self.remove("/out")

    def check_copy(self, path: str) -> None:
        with subprocess.Popen(self.cat_command(path), stdout=subprocess.PIPE) as cat:
            command("cmp", "-", self.data["random1g.bin"], stdin=cat.stdout)
        self.remove(path)

    def job(self, job: str, name: str, check: Check, warm_up: str) -> float:
        if job not in self._warmed:
            self._warmed.add(job)
            self.run_job(job, self.stored(warm_up), "/out")
            self.remove("/out")
        source = self.stored(name)
        os.sync()  # no run pays for the writes of the one before
        seconds = self.run_job(job, source, "/out")
        self.check_output(check, name)
        return seconds

    def wordcount(self) -> float:
        return self.job("wordcount", "text320.txt", checks.wordcount, "text40.txt")

    def index(self) -> float:
        return self.job("index", "text320.txt", checks.index, "text40.txt")

    def sort(self) -> float:
        return self.job("sort", "sort500.txt", checks.sort, "sort50.txt")

    def wordcount_columns(self) -> float:
        return self.job("wordcount_columns", "text320.txt", checks.wordcount, "text40.txt")

    def sort_columns(self) -> float:
        return self.job("sort_columns", "sort500.txt", checks.sort, "sort50.txt")

    def pagerank(self) -> float:
        return self.job("pagerank", "links1m.txt", checks.pagerank, "links100k.txt")

    def tiny(self) -> float:
        for _ in range(10):  # a JVM needs many such runs to reach its pace
            self.run_job("wordcount", self.stored("tiny.txt"), "/out")
            self.remove("/out")
        return self.job("wordcount", "tiny.txt", checks.wordcount, "tiny.txt")

    def put(self) -> float:
        seconds = self.store(self.data["random1g.bin"], "/copy")
        self.check_copy("/copy")
        return seconds

    def _webhdfs(self, path: str, operation: str) -> str:
        return f"{self.webhdfs_url}/webhdfs/v1{path}?op={operation}&{self.webhdfs_query}"

    def webhdfs_stat(self) -> float:
        url = self._webhdfs(self.stored("tiny.txt"), "GETFILESTATUS")
        with requests.Session() as session:
            session.trust_env = False

            def ask() -> None:
                for _ in range(STATUS_CALLS):
                    require(session.get(url).json()["FileStatus"]["length"] == 38, "length")

            ask()
            return timed(ask)

    def _curl(self, *arguments: Any, **options: Any) -> float:
        return command("curl", "-fsSL", "--noproxy", "*", "--config", "-", *arguments, **options)

    def webhdfs_upload(self) -> float:
        config = f'url = "{self._webhdfs("/copy", "CREATE")}"'.encode()
        seconds = self._curl("-T", self.data["random1g.bin"], input=config)
        self.check_copy("/copy")
        return seconds

    def webhdfs_download(self) -> float:
        config = f'url = "{self._webhdfs(self.stored("random1g.bin"), "OPEN")}"'.encode()
        copy = self.data.folder / "downloaded"
        self._curl("-o", copy, input=config)
        require(filecmp.cmp(copy, self.data["random1g.bin"], shallow=False), "other bytes")
        copy.unlink()
        return self._curl(input=config)
