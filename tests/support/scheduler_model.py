"""What a simulated job should produce, worked out without the scheduler.

A task's output is one number: a hash of all that the task was given. A non-deterministic task adds
a nonce. So two runs agree only if every task read the right versions in the right order.
"""

import zlib
from collections import Counter
from dataclasses import dataclass

from mapreduce.protocol import Loop, Stage

MAP = Stage("map", "splits", partitions=None)
SHAPES = {
    "map only": ([Stage("map", "splits")], []),
    "classic": ([MAP, Stage("reduce", "shuffle", 0)], []),
    "chain": ([MAP, Stage("middle", "shuffle", 0, 3), Stage("reduce", "shuffle", 1)], []),
    "sampled": (
        [
            Stage("sample", "splits", partitions=1),
            Stage("map", "splits", partitions=None, broadcasts=[0]),
            Stage("reduce", "shuffle", 1),
        ],
        [],
    ),
    "loop": (
        [
            Stage("read", "splits", partitions=1),
            Stage("spread", "forward", 0, None),
            Stage("gather", "shuffle", 1, 1),
            Stage("write", "forward", 2),
        ],
        [Loop(1, 2, "changed", at_most=0, max_rounds=3)],
    ),
}


@dataclass(frozen=True, eq=False)
class Version:
    """The result of one attempt."""

    task: tuple  # stage, round, index
    nonce: int
    value: int
    inputs: list


def compute(task, input_values, counters, nonce):
    given = (task, input_values, counters.get("sum", 0), nonce)
    return zlib.crc32(repr(given).encode())


def counters_of(value):
    return {"tasks": 1, "sum": value % 1000, "changed": int(value // 1000 % 4 == 0)}


def writes_output(spec, stage):
    """Every stage but a sample writes a file, as one with named outputs does."""
    return spec.stages[stage].name != "sample"


def nonces_behind(versions):
    """The nonce of every task that these versions were made from. None may have two."""
    found, stack = {}, list(versions)
    while stack:
        version = stack.pop()
        if version.task not in found:
            found[version.task] = version
            stack += version.inputs
        assert found[version.task].value == version.value, f"two versions of {version.task} mixed"
    return {task: version.nonce for task, version in found.items()}


def reference(spec, plan, nonces):
    """Run the job in one pass. Returns each output's value, and the counters."""
    outputs, totals, values, latest = {}, Counter(), {}, {}

    def run(index, round, source):
        stage = spec.stages[index]
        given = sum(latest.values(), Counter())
        shared = [value for broadcast in stage.broadcasts for value in values[broadcast]]
        if stage.feed == "splits":
            inputs = [[] for _ in plan.splits]
        elif stage.feed == "forward":
            inputs = [[value] for value in values[source]]
        else:
            width = spec.stages[source].partitions or plan.reducers
            inputs = [[value + i for value in values[source]] for i in range(width)]
        values[index], latest[index] = [], Counter()
        for i, read in enumerate(inputs):
            task = (index, round, i)
            value = compute(task, read + shared, given, nonces.get(task, 0))
            values[index].append(value)
            if writes_output(spec, index):
                outputs[task] = value
                latest[index].update(counters_of(value))
        totals.update(latest[index])

    for index, stage in enumerate(spec.stages):
        run(index, 0, stage.source)
        for loop in spec.loops:
            body = range(loop.first, loop.last + 1)
            for round in range(1, loop.max_rounds if index == loop.last else 0):
                if sum(latest[i][loop.counter] for i in body) <= loop.at_most:
                    break
                for i in body:
                    run(i, round, loop.last if i == loop.first else spec.stages[i].source)
    return outputs, totals
