"""Crashing a real NameNode at each step of a job, and the bugs that this must catch.

`patched_cluster` has the NameNode's process call functions of this module before it starts.
"""

import os
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HOOK = """
import sys
if "namenode" in sys.orig_argv:
    from tests.support import job_crashes
    for name in {names!r}:
        getattr(job_crashes, name)()
"""


@contextmanager
def patched_cluster(folder, *patches, **settings):
    from dfs import LocalCluster

    (folder / "sitecustomize.py").write_text(HOOK.format(names=[p.__name__ for p in patches]))
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PYTHONPATH", f"{folder}{os.pathsep}{ROOT}")
        environment.setenv("CRASH_COUNTDOWN", str(folder / "countdown"))
        with LocalCluster(datanodes=1, slots=1, **settings) as cluster:
            for name, value in cluster.env.items():
                environment.setenv(name, value)
            yield cluster


# Inside the NameNode


def crash_on_countdown():
    """Before and after each commit, and each step of a publication outside the DFS."""
    from mapreduce.worker.staging import Staging
    from namenode.metadata.database import Database

    countdown, lock = Path(os.environ["CRASH_COUNTDOWN"]), threading.Lock()

    def point():
        with lock, suppress(FileNotFoundError):  # the test may remove the file at any moment
            left = countdown.stat().st_size
            if not left:
                countdown.unlink()
                os._exit(9)
            os.truncate(countdown, left - 1)

    def between_points(step):
        def run(*arguments, **keywords):
            point()
            result = step(*arguments, **keywords)
            point()
            return result

        return run

    Database.write = between_points(Database.write)
    Staging._rename = between_points(Staging._rename)


def keep_two_jobs():
    from namenode.jobs import store

    store.JOBS_KEPT = 2


def publish_parts_one_by_one():
    from msgspec.structs import replace

    from dfs import wire
    from namenode.jobs import namespace, store

    def publish(self, job, commit):
        def publish_part(transaction, part):
            file = store.decode(part.location, type=wire.NewFile)
            for stored in file.blocks:
                query = "UPDATE blocks SET upload = 'part' WHERE id = ?"
                transaction.db.execute(query, [stored.block.id])
            namespace.uploads.publish(transaction, "part", [file])

        empty = replace(job.spec, success_marker=False)
        settings = self._cluster.settings
        self._cluster.change(lambda t: namespace.publish_output(t, empty, "none", [], settings))
        for part in commit.outputs:
            self._cluster.change(lambda transaction, part=part: publish_part(transaction, part))
        marker = wire.NewFile(f"{store.dfs_path(job.spec.output)}/_SUCCESS", [], 1, 1)
        self._cluster.change(lambda t: namespace.uploads.publish(t, "part", [marker]))

    store.JobStore.publish = publish


def read_the_boundary_record_twice():
    from mapreduce.scheduler import splits

    exact = splits.Slice
    splits.Slice = lambda file, start, end: exact(file, start, min(end + 1, file.size_bytes))


# In the test


def sweep_job(cluster, outside=None):
    """Crash at the first step of a job, then at the second, and so on. Returns how many it has.

    The job replaces an old output, in the DFS or else in the folder `outside`.
    """
    from concurrent.futures import ThreadPoolExecutor

    from tests.support.cluster_jobs import output_of, task_files, text, word_count
    from tests.support.waiting import wait_until

    client, countdown = cluster.client, Path(os.environ["CRASH_COUNTDOWN"])
    client.write("/in", text(), "overwrite")
    job, url = word_count(reducers=2), f"file://{outside}/out" if outside else "/out"

    def read_output():
        if outside:
            return {path.name: path.read_bytes() for path in outside.glob("out/*")}
        return output_of(client, "/out")

    job.run("/in", url, overwrite=True)
    expected = read_output()
    for point in range(100):
        if outside:
            for path in outside.glob("out/*"):
                path.rename(path.with_name("old"))
        else:
            client.delete("/out", recursive=True, trash=False)
            client.write("/out/old", b"old")
        draft = countdown.with_suffix(".draft")  # half written, it would read as zero
        draft.write_bytes(bytes(point))
        draft.rename(countdown)
        with ThreadPoolExecutor(1) as thread:
            run = thread.submit(job.run, "/in", url, overwrite=True)
            wait_until(lambda run=run: run.done() or not cluster.pid("namenode"))
            try:
                countdown.unlink()
                crashed = False
            except FileNotFoundError:
                crashed = True
                wait_until(lambda: not cluster.pid("namenode"))
                try:
                    _check_whole_or_nothing(cluster, outside, sorted(expected))
                finally:
                    cluster.start()
            assert run.result().counters["map_input_records"] == 400
        assert read_output() == expected
        wait_until(lambda: not task_files(cluster))
        wait_until(lambda: not outside or os.listdir(outside) == ["out"], "staged files to go")
        if not crashed:
            return point
    raise AssertionError("the job never ran out of steps")


def _check_whole_or_nothing(cluster, outside, whole):
    """Reads what the dead NameNode left, before a new one can mend it."""
    from namenode.metadata import storage, tree

    path = cluster.directory("namenode") / storage.FILE_NAME
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        (running,) = db.execute("SELECT count(*) FROM jobs WHERE NOT ended").fetchone()
        if outside:
            # A disk cannot swap two folders in one step, so for a moment there is neither.
            names = sorted(path.name for path in outside.glob("out/*"))
            assert names in (["old"], [], whole), f"partial output: {names}"
            return
        names = [entry.path[len("/out/") :] for entry in tree.children(db, tree.get(db, "/out"))]
    assert names in (["old"], whole), f"partial output: {names}"
    assert not (running and names == whole), "the output appeared before the job had succeeded"


def check_each_record_is_read_once(client, folder):
    """Lines of every short length, so that splits start on, before and after their edges."""
    from mapreduce import Job

    lines = [b"x" * (number % 5) + b"\r" * (number % 3 == 0) + b"\n" for number in range(40)]
    client.write(f"{folder}/lines", b"".join(lines), block_size_bytes=23)
    job = Job(lambda offset, line: [(offset, len(line))], reducers=1)
    records = job.run(f"{folder}/lines", f"{folder}/read", split_bytes=11).records()
    offsets = [sum(map(len, lines[:number])) for number in range(40)]
    assert [int(offset) for offset, _ in records] == offsets, "a record is missing or doubled"
