"""Run a job on a bounded sample of its input, and keep the records that each step received."""

import time
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil
from typing import Any, TypeVar

import pyarrow as pa
from msgspec.structs import replace

from mapreduce.api.plan import Work
from mapreduce.api.steps import Step
from mapreduce.engine.columnar.pairs import PairsPiece
from mapreduce.engine.pipeline import run_stage
from mapreduce.engine.task import Task
from mapreduce.formats import Piece, is_compressed
from mapreduce.formats.base import ListPiece
from mapreduce.protocol import Assignment, Fault, InputFile, Plan, Slice, Split, TaskError
from mapreduce.tools.rehearsal import Rehearsal, map_names

# The sample ends at the first of these limits. Each window has an equal share of them.
MAX_RECORDS = 4000
MAX_BYTES = 512 << 10
MAX_PAIRS = 20_000
MAX_MAP_S = 0.5
MIN_RECORDS = 16  # however slow the mapper is

MAX_FILES = 16  # of each input
WINDOWS_PER_LARGE_FILE = 4
LARGE_FILE_BYTES = 64 << 10
MAX_PIECE_RECORDS = 64
LOOP_ROUNDS = 2

Item = TypeVar("Item")


@dataclass(frozen=True)
class Record:
    """A row of a piece, which is kept as it was read."""

    piece: Piece
    row: int
    pair: tuple[Any, Any]
    url: str | None
    input: int
    splittable: bool  # whether a task could begin at it


@dataclass(frozen=True)
class Excerpt(ListPiece):
    """Records of one piece. Job code gets copies, since it may change what it is given."""

    records: Sequence[Record] = ()

    def batch(self) -> pa.RecordBatch:
        return self.records[0].piece.batch().take([record.row for record in self.records])


def piece_of(records: Sequence[Record]) -> Piece:
    piece, rows = records[0].piece, [record.row for record in records]
    if isinstance(piece, PairsPiece):
        return PairsPiece(piece.batch().take(rows))
    keys, values = deepcopy([list(side) for side in zip(*(r.pair for r in records), strict=True)])
    return Excerpt(keys, values, list(map(piece.position, rows)), records=records)


@dataclass
class StepSample:
    """A step's input, and the tasks whose place its phases take when they are run again."""

    step: Step
    number: str  # empty in a job of one step
    mapping: Assignment
    index: int  # among the steps that this task maps for
    reads_files: bool
    reducing: Assignment | None = None
    records: list[Record] = field(default_factory=list)


class Sample:
    """Of a loop it keeps the first round. If the job fails, it keeps what came before."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._steps: dict[tuple[int, int], StepSample] = {}
        self.records = 0
        self.fault: Fault | None = None
        spec = rehearsal.spec
        loops = [
            replace(loop, max_rounds=min(loop.max_rounds, LOOP_ROUNDS), must_settle=False)
            for loop in spec.loops
        ]
        rehearsal.spec = replace(spec, loops=loops)
        self._splits = _windows(rehearsal)
        try:
            rehearsal.run(Plan(self._splits, reducers=1), self._drive)
        except TaskError as error:
            self.fault = error.fault
        self.steps = list(self._steps.values())

    def _drive(self, work: Work, task: Task) -> None:
        assignment = task.assignment
        kept = work.product != "sample" and assignment.round == 0
        if work.reduces and kept:
            last = max(at for at in self._steps if at[0] == work.source)
            self._steps[last].reducing = assignment
        steps = enumerate(zip(work.maps, map_names(work), strict=True))

        def tap(point: str, pieces: Iterator[Any]) -> Iterator[Any]:
            if point != "records":
                return pieces
            index, (step, name) = next(steps, (0, (Step(), "")))
            reads_files = work.feed == "splits" and index == 0
            sample = StepSample(step, name.partition(" ")[2], assignment, index, reads_files)
            if kept and work.maps:
                sample = self._steps.setdefault((assignment.stage, index), sample)
            if reads_files:
                return self._first_records(pieces, sample, task, counted=kept)
            return _kept(pieces, sample, task) if kept else pieces

        task.tap = tap  # type: ignore[method-assign, assignment]
        run_stage(work, task)

    def _first_records(
        self, pieces: Iterator[Piece], sample: StepSample, task: Task, counted: bool
    ) -> Iterator[Piece]:
        """In growing portions, so that a slow or prolific mapper is noticed early."""
        share = 1 / len(self._splits)
        size, wanted = ceil(MIN_RECORDS * share), ceil(MAX_RECORDS * share)
        start = deadline = None
        for piece in pieces:
            records = _records(piece, task, wanted)
            while records:
                portion, records = records[:size], records[size:]
                deadline = deadline or time.monotonic() + MAX_MAP_S * share
                start = piece.position(0) if start is None else start
                sample.records += portion
                self.records += counted * len(portion)
                yield piece_of(portion)
                wanted, size = wanted - len(portion), min(2 * size, MAX_PIECE_RECORDS)
                if (
                    not wanted
                    or piece.position(portion[-1].row) - start >= MAX_BYTES * share
                    or task.counters["map_output_records"] >= MAX_PAIRS * share
                    or time.monotonic() > deadline
                ):
                    return


def _kept(pieces: Iterator[Piece], sample: StepSample, task: Task) -> Iterator[Piece]:
    for piece in pieces:
        sample.records += _records(piece, task, len(piece))
        yield piece


def _records(piece: Piece, task: Task, count: int) -> list[Record]:
    url = None if isinstance(piece, PairsPiece) else task.position.url
    reader = task.program.options.reader(task.program.inputs[task.input])
    splittable = url is not None and reader.can_split(url)
    pairs = enumerate(zip(piece.keys()[:count], piece.values(), strict=False))
    return [Record(piece, row, pair, url, task.input, splittable) for row, pair in pairs]


def _windows(rehearsal: Rehearsal) -> list[Split]:
    """Splits whose beginnings are spread over the input. Only those are read."""
    spec, listed = rehearsal.spec, [file for file in rehearsal.files() if file.size_bytes]
    # A format that needs a scan would read all that precedes a window.
    can_seek = spec.stages[0].name != "scan"
    splits = []
    for index, source in enumerate(spec.inputs):
        for file in _spread([file for file in listed if file.input == index], MAX_FILES):
            splittable = can_seek and source.splittable and not is_compressed(file.url)
            large = splittable and file.size_bytes > LARGE_FILE_BYTES
            splits += _cut(file, WINDOWS_PER_LARGE_FILE if large else 1)
    return _spread(splits, MAX_FILES * WINDOWS_PER_LARGE_FILE) or [Split([])]


def _cut(file: InputFile, count: int) -> list[Split]:
    edges = [file.size_bytes * number // count for number in range(count + 1)]
    return [Split([Slice(file, start, end)]) for start, end in pairwise(edges)]


def _spread(items: list[Item], count: int) -> list[Item]:
    if len(items) <= count:
        return items
    return [items[number * (len(items) - 1) // (count - 1)] for number in range(count)]
