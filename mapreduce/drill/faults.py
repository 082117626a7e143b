"""The faults. Each waits for work that it can hurt, strikes, and puts the daemons right again."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from mapreduce.drill.field import Field
from mapreduce.history import JobHistory

INPUT = "/input"
STRAGGLER_FACTOR = 20


def kill_datanode(field: Field) -> None:
    node = field.busy_node()
    field.narrator.tell(f"Kill {node} with SIGKILL.")
    field.cluster.kill(node)
    if field.rng.random() < 0.75:  # or it is back before it is missed
        field.wait_for(lambda: field.state_of(node) == "dead", f"{node} to be missed")
        field.watch(0.5)
    field.narrator.tell(f"Start {node} again.")
    field.cluster.revive(node)
    field.cluster.slow(node, field.slowdown)


def pause_datanode(field: Field) -> None:
    node, verdict = field.busy_node(), field.rng.choice(["suspect", "dead"])
    field.narrator.tell(f"Freeze {node} and its tasks, until the NameNode thinks it {verdict}.")
    field.cluster.pause(node)
    field.wait_for(lambda: field.state_of(node) in (verdict, "dead"), f"{node} to be missed")
    field.watch(0.3)
    field.narrator.tell(f"Wake {node}.")
    field.cluster.resume(node)
    field.wait_for(lambda: field.state_of(node) == "live", f"{node} to be heard again")


def slow_datanode(field: Field) -> None:
    node, run = field.busy_node(), field.runs
    field.narrator.tell(f"Make the tasks of {node} {STRAGGLER_FACTOR} times slower.")
    field.cluster.slow(node, field.slowdown * STRAGGLER_FACTOR)
    end = time.monotonic() + 30

    def is_over() -> bool:
        backed_up = any(each.backup and each.ended_s is None for each in field.look().attempts)
        return backed_up or field.runs > run or time.monotonic() > end

    field.wait_for(is_over, "a backup attempt")
    field.watch(0.5)
    field.narrator.tell(f"Let {node} run as before.")
    field.cluster.slow(node, field.slowdown)


def kill_namenode(field: Field) -> None:
    field.busy_node()
    field.narrator.tell("Kill the NameNode with SIGKILL, and start it again.")
    field.cluster.kill("namenode")
    field.cluster.revive("namenode")
    field.narrator.skip_notices()
    if field.job.state == "running":
        field.narrator.tell("  It fences the old attempts, and runs the job from its stored input.")


def pause_namenode(field: Field) -> None:
    field.busy_node()
    duration_s = field.rng.uniform(0.5, 1.5 * field.cluster.settings.timing.dead_silent_s)
    field.narrator.tell(f"Freeze the NameNode for {duration_s:.1f} s, as if its laptop slept.")
    field.cluster.pause("namenode")
    time.sleep(duration_s)
    field.cluster.resume("namenode")


def kill_task(field: Field) -> None:
    def tasks(_: JobHistory) -> list[tuple[str, psutil.Process]]:
        with suppress(psutil.NoSuchProcess):
            return [
                (node, task)
                for node in field.cluster.datanodes
                if (pid := field.cluster.pid(node))
                for helper in psutil.Process(pid).children()
                for task in helper.children()
            ]
        return []

    if found := field.find(tasks):
        with suppress(psutil.NoSuchProcess):
            found[1].kill()
            field.narrator.tell(f"Kill a task's process on {found[0]} with SIGKILL.")


def corrupt_input(field: Field) -> None:
    client = field.cluster.client
    entries = client.listdir(INPUT, recursive=True)
    path = field.rng.choice([entry.path for entry in entries if entry.size_bytes])
    block = field.rng.randrange(len(next(client.locate([path])).blocks))
    node = field.cluster.corrupt(path, block=block)
    field.narrator.tell(f"Flip a byte in block {block} of {path}, on the disk of {node}.")


def corrupt_map_output(field: Field) -> None:
    def unread(job: JobHistory) -> list[tuple[str, Path]]:
        stage = job.attempts[-1].stage if job.attempts else 0
        return [
            (each.node, path)
            for each in job.attempts
            if each.winner and each.stage == stage and any(each.partition_bytes)
            for path in field.cluster.directory(each.node).glob(f"tasks/*/{each.id}.partitions")
        ]

    if found := field.find(unread):
        node, path = found
        with suppress(FileNotFoundError), path.open("r+b") as file:
            first = file.read(1)[0]
            file.seek(0)
            file.write(bytes([first ^ 0xFF]))
            field.narrator.tell(f"Flip a byte in a finished task's output, on the disk of {node}.")


FAULTS: list[Callable[[Field], None]] = [
    kill_datanode,
    pause_datanode,
    slow_datanode,
    kill_namenode,
    pause_namenode,
    kill_task,
    corrupt_input,
    corrupt_map_output,
]
