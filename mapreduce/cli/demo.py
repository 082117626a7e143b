"""`mapreduce demo`: word count on a throwaway cluster that loses a DataNode on the way."""

import random
import time
from collections import Counter
from typing import TYPE_CHECKING

import click

from dfs.errors import DfsError
from dfs.terminal import human_size, plural

if TYPE_CHECKING:
    from dfs.client import Client
    from mapreduce.runners.handle import JobHandle

TEXT, COUNTS = "/books/text.txt", "/counts"
BLOCK_BYTES = 4 << 20
BLOCKS = 6
SPLIT_BYTES = 2 << 20
SLOTS = 2  # on any machine, so that the job lasts long enough to be disturbed


@click.command()
def demo() -> None:
    """Count words on a throwaway cluster, killing a DataNode midway."""
    from dfs import LocalCluster
    from mapreduce.api import load_job
    from mapreduce.drill.field import wait_for
    from mapreduce.runners.cluster import ClusterRunner

    started = time.monotonic()
    _heading("Start a cluster: one NameNode and four DataNodes, each its own process")
    with LocalCluster(block_size_bytes=BLOCK_BYTES, slots=SLOTS) as cluster:
        client = cluster.client
        _note(", ".join(f"{name} (pid {cluster.pid(name)})" for name in cluster.datanodes))

        text = _make_text()
        _heading(f"Store {human_size(len(text))} of text, with three replicas of each block")
        client.write(TEXT, text)
        _show_replicas(client)

        _heading("Count its words, running each map task where its block is")
        runner = ClusterRunner(client.namenode)
        job = load_job("wordcount").submit(TEXT, COUNTS, runner=runner, split_bytes=SPLIT_BYTES)
        victim = wait_for(lambda: _busy_node(job), "a map task to finish", poll_s=0.01)

        cluster.kill(victim)
        killed = time.monotonic()
        stage = job.status().stages[0]
        _heading(f"Kill {victim} with SIGKILL, {stage.done} of {stage.tasks} map tasks in")
        _show_recovery(job.wait(), victim)

        _heading(f"The NameNode misses {victim}, and has its blocks copied from the other replicas")
        wait_for(lambda: _is_repaired(client, victim), "the repair")
        _note(f"Three replicas of each block, {time.monotonic() - killed:.1f} s after the kill:")
        _show_replicas(client)

        _heading("Check the output against a plain collections.Counter")
        _check(client, Counter(text.decode().lower().split()))
    _heading(f"Removed the cluster and its files. {time.monotonic() - started:.1f} s in all")
    _note("For a cluster of your own, run `dfs cluster start`.")


def _heading(line: str) -> None:
    click.secho(f"\n{line}", bold=True)


def _note(line: str) -> None:
    click.echo(f"  {line}")


def _make_text() -> bytes:
    from mapreduce.examples import samples

    rng = random.Random(0)
    books = [book for _ in range(8) for book in samples.books(rng).values()]
    count = BLOCKS * BLOCK_BYTES // max(map(len, books))
    return b"".join(rng.choices(books, k=count))


def _holders(client: "Client") -> list[list[str]]:
    file = next(client.locate([TEXT]))
    return [sorted(node.id for node in block.datanodes) for block in file.blocks]


def _show_replicas(client: "Client") -> None:
    for number, nodes in enumerate(_holders(client)):
        _note(f"block {number}: {' '.join(nodes)}")


def _is_repaired(client: "Client", victim: str) -> bool:
    return all(victim not in nodes and len(nodes) >= 3 for nodes in _holders(client))


def _busy_node(job: "JobHandle") -> str | None:
    """A node that holds map output which the job has yet to use, and preferably runs a task."""
    history = job.history()
    if history.status.state != "running":
        job.wait()
        raise DfsError("The job finished before a DataNode could be killed. Run the demo again.")
    holders = [attempt.node for attempt in history.attempts if attempt.winner]
    running = {attempt.node for attempt in history.attempts if attempt.state == "running"}
    return max(holders, key=lambda node: node in running, default=None)


def _show_recovery(job: "JobHandle", victim: str) -> None:
    attempts, counters = job.history().attempts, job.counters
    # If their output is the same, the first attempt stays the winner. So go by the last one.
    last = {(attempt.stage, attempt.task): attempt for attempt in attempts}
    wasted = sum(
        each.node == victim and last[each.stage, each.task] is not each for each in attempts
    )
    _note(
        f"{plural(wasted, 'task')} that {victim} was running or had finished ran again elsewhere."
    )
    _note(f"The job succeeded in {job.status().elapsed_s:.1f} s.")
    _note(f"{counters['local_map_tasks']} of {counters['map_tasks']} map tasks read a local block.")
    _note(
        f"The mappers yielded {counters['map_output_records']:,} pairs, and the combiner left "
        f"{counters['combine_output_records']:,} to shuffle."
    )


def _check(client: "Client", expected: Counter[str]) -> None:
    parts = [entry.path for entry in client.listdir(COUNTS) if "/part-" in entry.path]
    lines = [line for part in parts for line in client.read(part).decode().splitlines()]
    if sorted(lines) != sorted(f"{word}\t{count}" for word, count in expected.items()):
        raise DfsError("The job's counts differ from the Counter's.")
    for word, count in expected.most_common(3):
        _note(f"{word:<8}{count:>10,}")
    _note(f"All {len(expected):,} counts match, {expected.total():,} words in all.")
