"""Divide a job's input into splits, and choose its default number of reducers.

Splits follow the input's order without gaps. Values reach a reducer in task order, so the output
is the same however many slots there are and wherever the blocks lie.
"""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import NamedTuple

from dfs.errors import InvalidError
from dfs.wire import Block
from mapreduce.formats.compression import is_compressed
from mapreduce.protocol import MAX_TASKS, InputFile, JobSpec, Plan, Slice, Split

MIN_SPLIT_BYTES = 1 << 20  # below this, starting a task costs more than it saves
SHORT_SPLIT_BYTES = 8 << 20
MAX_SPLIT_BYTES = 64 << 20
# With several splits a slot, a lost or slow task is a small share of the job.
WAVES = 4
# What a file weighs beyond its size: opening it takes time, and naming it takes room in a message.
FILE_COST_BYTES = 32 << 10
MAX_SLICES = 1000

ONE_REDUCER_BYTES = 4 << 20
SHORT_REDUCER_BYTES = 24 << 20  # until there are enough reducers for a laptop's cores
LAPTOP_CORES = 8
REDUCER_BYTES = 64 << 20
MAX_DEFAULT_REDUCERS = 512

Holders = Callable[[Block], Sequence[str]]


class _Piece(NamedTuple):
    """Neighbouring bytes of one file on one set of nodes, or on none outside the DFS."""

    file: InputFile
    start: int
    end: int
    nodes: frozenset[str]
    splittable: bool


def plan_job(
    spec: JobSpec, files: list[InputFile], slots: int, holders: Holders = lambda block: ()
) -> Plan:
    """`holders` gives the live nodes that store a block."""
    size_bytes = sum(file.size_bytes for file in files)
    pieces = [piece for file in files for piece in _pieces(spec, file, holders)]
    if spec.split_bytes is not None:
        if spec.split_bytes < 1:
            raise InvalidError(f"The split size must be at least 1 byte, not {spec.split_bytes}.")
        splits = _fill(pieces, spec.split_bytes, file_cost_bytes=0, keep_local=True)
    else:
        weight = size_bytes + FILE_COST_BYTES * len(files)
        count = _split_count(weight, max(slots, 1))
        # Reading a tiny input from afar is quicker than running a task for each of its blocks.
        splits = _fill(pieces, ceil(weight / count), FILE_COST_BYTES, weight > MIN_SPLIT_BYTES)
    return Plan(splits or [Split([])], default_reducers(size_bytes))


def default_reducers(size_bytes: int) -> int:
    """A power of two, so that it divides evenly among the usual numbers of cores."""
    if size_bytes <= ONE_REDUCER_BYTES:
        return 1
    for_cores = min(ceil(size_bytes / SHORT_REDUCER_BYTES), LAPTOP_CORES)
    wanted = max(for_cores, ceil(size_bytes / REDUCER_BYTES))
    return min(max(2, 1 << (wanted - 1).bit_length()), MAX_DEFAULT_REDUCERS)


def _split_count(weight: int, slots: int) -> int:
    if weight < slots * MIN_SPLIT_BYTES:
        return max(1, weight // MIN_SPLIT_BYTES)
    waves = max(
        min(WAVES, weight // (slots * SHORT_SPLIT_BYTES)), ceil(weight / (slots * MAX_SPLIT_BYTES))
    )
    return min(waves * slots, MAX_TASKS // 2)


def _pieces(spec: JobSpec, file: InputFile, holders: Holders) -> Iterator[_Piece]:
    splittable = spec.inputs[file.input].splittable and not is_compressed(file.url)
    if not file.blocks:
        yield _Piece(file, 0, file.size_bytes, frozenset(), splittable)
    elif splittable:
        start = 0
        for block in file.blocks:
            yield _Piece(file, start, start + block.size_bytes, frozenset(holders(block)), True)
            start += block.size_bytes
    else:
        places = [frozenset(holders(block)) for block in file.blocks]
        yield _Piece(file, 0, file.size_bytes, frozenset.intersection(*places) or places[0], False)


def _fill(pieces: list[_Piece], target: int, file_cost_bytes: int, keep_local: bool) -> list[Split]:
    """Pour the pieces into splits of weight `target`, closing one early to keep it on a node."""
    splits: list[Split] = []
    slices: list[Slice] = []
    nodes: frozenset[str] = frozenset()
    room = target

    def close() -> None:
        nonlocal slices, nodes, room
        if len(splits) == MAX_TASKS:
            raise InvalidError(
                f"The input makes more than {MAX_TASKS:,} splits, the limit for a job's tasks. "
                "Raise the split size, or run the job on part of the input."
            )
        splits.append(Split(slices, sorted(nodes)))
        slices, nodes, room = [], frozenset(), target

    for file, start, end, holders, splittable in pieces:
        while True:
            parts_ways = keep_local and nodes and holders and nodes.isdisjoint(holders)
            overflows = not splittable and end - start > 2 * room
            if slices and (room <= 0 or parts_ways or overflows or len(slices) == MAX_SLICES):
                close()
            if start == 0:
                room -= file_cost_bytes
            stop = min(end, start + max(room, file_cost_bytes)) if splittable else end
            room -= stop - start
            nodes = (nodes & holders) or nodes or holders
            if slices and slices[-1].file is file and slices[-1].end == start > 0:
                slices[-1] = Slice(file, slices[-1].start, stop)
            else:
                slices.append(Slice(file, start, stop))
            start = stop
            if start == end:
                break
    if slices:
        close()
    return splits
