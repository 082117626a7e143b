"""Jobs that a test can hold still, and checks that a cluster has tidied up after them."""

import os
import time
from collections import Counter

import psutil

from mapreduce import Job
from tests.support.waiting import wait_until


def text(lines=400):
    return "".join(f"w{n % 7} w{n % 13} common line{n}\n" for n in range(lines)).encode()


def counts_of(data):
    counted = Counter(data.decode().split())
    return "".join(f"{word}\t{counted[word]}\n" for word in sorted(counted)).encode()


def word_count(on_line=None, on_word=None, **options):
    """The hooks run inside the tasks."""

    def mapper(offset, line):
        if on_line:
            on_line(offset)
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        if on_word:
            on_word(word)
        yield word, sum(counts)

    return Job(mapper, reducer, **options)


class Gate:
    """Tasks that call `hold` wait until the test calls `open`."""

    def __init__(self, folder):
        self.folder = folder / f"gate-{os.urandom(4).hex()}"
        self.folder.mkdir()
        path = str(self.folder)

        def hold(_=None):
            if not os.path.exists(f"{path}/open"):
                with open(f"{path}/{os.getpid()}", "w"):
                    pass
            while not os.path.exists(f"{path}/open"):
                time.sleep(0.01)

        self.hold = hold

    def hold_from(self, first_offset):
        hold = self.hold
        return lambda offset: offset >= first_offset and hold()

    def reached(self):
        """Wait for a task to arrive, and return the pids of all that have."""
        return wait_until(
            lambda: [int(name) for name in os.listdir(self.folder) if name.isdigit()],
            "a task at the gate",
        )

    def open(self):
        (self.folder / "open").touch()


def output_of(client, folder):
    entries = client.listdir(folder)
    return {entry.path.rpartition("/")[2]: client.read(entry.path) for entry in entries}


def task_files(cluster, job_id="*"):
    return list(cluster.home.path.glob(f"datanodes/*/tasks/{job_id}"))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
