"""A drill from start to end: an undisturbed run, rounds of faults, and the checks after each."""

import hashlib
import itertools
import random
import statistics
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from shutil import copyfileobj

import psutil

from dfs import LocalCluster
from dfs.client import Client
from dfs.client.fsck import check_files
from dfs.errors import DfsError, InvalidError
from dfs.terminal import human_size, plural
from mapreduce.api import Job
from mapreduce.drill.faults import FAULTS, INPUT
from mapreduce.drill.field import Field, wait_for
from mapreduce.drill.narration import Narrator
from mapreduce.runners.cluster import ClusterRunner
from mapreduce.runners.handle import JobHandle
from mapreduce.wire import dfs_path

# Verdicts come sooner than by default, so that a round takes seconds.
TIMING = {
    "heartbeat_s": 0.2,
    "suspect_s": 0.8,
    "dead_refused_s": 1,
    "dead_silent_s": 2.5,
    "repair_delay_s": 0.1,
    "mass_failure_delay_s": 1,
    "lease_s": 5,
}
SPLITS = 12
MAX_SPLIT_BYTES = 32 << 20
TASK_S = 0.3
MAX_SLOWDOWN = 50
MAX_ATTEMPTS = 10  # killing a task's process counts against the task


def run_drill(
    job: Job, files: Mapping[str, Path], seed: int, rounds: int, say: Callable[[str], None]
) -> None:
    """`files` is the input, by relative name. Raises `DfsError` if any promise is broken."""
    size_bytes = sum(path.stat().st_size for path in files.values())
    if not size_bytes:
        raise InvalidError("The input is empty, so there is no work for a fault to hit.")
    split_bytes = min(-(-size_bytes // SPLITS), MAX_SPLIT_BYTES)
    with LocalCluster(slots=2, block_size_bytes=split_bytes, timing=TIMING) as cluster:
        drill = _Drill(cluster, job, Narrator(cluster.client, say))
        drill.store(files)
        drill.narrator.tell(f"Stored {human_size(size_bytes)} on a cluster of four DataNodes.")
        summary = drill.run(seed, rounds)
        processes = _processes(cluster)
    wait_for(lambda: not any(map(_is_alive, processes)), "the cluster's processes to end")
    say(summary)


class _Drill:
    def __init__(self, cluster: LocalCluster, job: Job, narrator: Narrator) -> None:
        self.narrator = narrator
        self._cluster, self._client, self._job = cluster, cluster.client, job
        self._numbers = itertools.count()
        self._inputs: list[str] = []

    def store(self, files: Mapping[str, Path]) -> None:
        with self._client.upload() as upload:
            for name, path in files.items():
                with path.open("rb") as source, upload.create(f"{INPUT}/{name}") as target:
                    copyfileobj(source, target)
                self._inputs.append(target.name)

    def run(self, seed: int, rounds: int) -> str:
        stored = _digest(self._client, INPUT)
        calm = self._submit().wait()
        expected = self._take_output(calm)
        self.narrator.tell(f"The undisturbed run gave output with SHA-256 {expected[:16]}.")
        durations = [
            each.ended_s - each.started_s for each in calm.history().attempts if each.ended_s
        ]
        slowdown = min(max(TASK_S / statistics.median(durations), 1), MAX_SLOWDOWN)

        schedule = random.Random(seed)
        field = Field(self._cluster, self._submit, self.narrator, schedule, slowdown)
        for _ in range(rounds):
            for fault in schedule.sample(FAULTS, len(FAULTS)):
                # Its own generator, since how much a fault draws depends on timing.
                field.rng = random.Random(schedule.random())
                field.watch(field.rng.uniform(0, 0.5))
                fault(field)
                self._check_runs(field, calm, expected)
            field.wait_for(self._is_healthy, "every block to regain its replicas")
        field.finish()
        self._check_runs(field, calm, expected)

        if not self.narrator.reruns:
            raise DfsError("No fault hit live work, so the drill proves nothing. Use more input.")
        if _digest(self._client, INPUT) != stored:
            raise DfsError("The stored input is no longer what was written.")
        wait_for(self._is_tidy, "temporary files and abandoned replicas to go")
        return (
            f"Passed with seed {seed}: {plural(field.runs, 'run')} under faults matched the "
            f"undisturbed one, with {plural(self.narrator.reruns, 'extra attempt')}. "
            "The input is intact, and nothing was left behind."
        )

    def _submit(self) -> JobHandle:
        return self._job.submit(
            self._inputs,
            f"/output-{next(self._numbers)}",
            runner=ClusterRunner(self._client.namenode),
            split_bytes=self._cluster.settings.block_size_bytes,
            max_attempts=MAX_ATTEMPTS,
        )

    def _take_output(self, run: JobHandle) -> str:
        folder = dfs_path(run.output)
        assert folder
        digest = _digest(self._client, folder)
        self._client.delete(folder, recursive=True, trash=False)
        return digest

    def _check_runs(self, field: Field, calm: JobHandle, expected: str) -> None:
        while field.unchecked:
            run = field.unchecked.pop(0)
            if self._take_output(run) != expected:
                if self._take_output(self._submit().wait()) != expected:
                    raise InvalidError(
                        "The job gives different output each time, even without faults, so there "
                        "is nothing to compare. Seed its randomness, and keep clocks out of it."
                    )
                raise DfsError(f"The output of {run.id} differs from the undisturbed run's.")
            for counter in ("map_input_records", "map_output_records", "output_records"):
                if run.counters.get(counter) != calm.counters.get(counter):
                    raise DfsError(f"{counter} of {run.id} differs from the undisturbed run's.")
            self.narrator.tell(f"{run.id} succeeded, with the same output and record counts.")

    def _is_healthy(self) -> bool:
        blocks = (block for file in check_files(self._client, INPUT) for block in file.blocks)
        return all(block.state == "healthy" and not block.corrupt_on for block in blocks)

    def _is_tidy(self) -> bool:
        files = check_files(self._client, INPUT, verify=False)
        wanted = {block.id for file in files for block in file.blocks}
        return all(
            path.name in wanted
            for node in self._cluster.datanodes
            for folder in ("tasks", "incoming", "replicas")
            for path in self._cluster.directory(node).glob(f"{folder}/*")
        )


def _digest(client: Client, folder: str) -> str:
    """Of the names and bytes of every file below a folder."""
    digest = hashlib.sha256()
    paths = [each.path for each in client.listdir(folder, recursive=True) if not each.is_directory]
    for status, pieces in client.read_many(paths):
        digest.update(f"{status.path.removeprefix(folder)} {status.size_bytes}\n".encode())
        for piece in pieces:
            digest.update(piece)
    return digest.hexdigest()


def _processes(cluster: LocalCluster) -> list[psutil.Process]:
    pids = filter(None, map(cluster.pid, ["namenode", *cluster.datanodes]))
    daemons = [psutil.Process(pid) for pid in pids]
    return daemons + [child for daemon in daemons for child in daemon.children(recursive=True)]


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
