"""Watch what passes between the phases of a real run, and lay it out as a page."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import ceil
from typing import Any

import msgspec

from dfs.errors import InvalidError
from dfs.settings import Settings
from dfs.terminal import human_size
from mapreduce.api.phases import Pairs
from mapreduce.api.plan import Work
from mapreduce.api.steps import PairFunction, Step
from mapreduce.engine.columnar.columns import decode
from mapreduce.engine.columnar.pairs import group_keys
from mapreduce.engine.pipeline import combiner_of, run_stage
from mapreduce.engine.shuffle.orders import map_keys
from mapreduce.engine.task import Task
from mapreduce.formats import Piece
from mapreduce.protocol import Plan
from mapreduce.scheduler.splits import plan_job
from mapreduce.tools.page import Box, Page, short_name
from mapreduce.tools.rehearsal import Rehearsal, map_names

MAX_WHOLE_BYTES = 1 << 20
TEXTBOOK_TASKS = 2  # the fewest that show a shuffle


def trace(rehearsal: Rehearsal, page: Page, key: str | None) -> None:
    """Fills the page as the job runs, so that a job which fails leaves the phases before."""
    plan = _plan(rehearsal, key)
    if key is None:
        page.add_splits(plan.splits)
    keys = None if key is None else _meanings(key)

    def drive(work: Work, task: Task) -> None:
        if work.product not in ("scan", "sample"):
            work = _Watcher(page, work, task, keys).attach()
        run_stage(work, task)

    rehearsal.run(plan, drive)
    if key is None:
        page.add_result(rehearsal.output)


def _plan(rehearsal: Rehearsal, key: str | None) -> Plan:
    spec, files = rehearsal.spec, rehearsal.files()
    size_bytes = sum(file.size_bytes for file in files)
    if size_bytes <= MAX_WHOLE_BYTES:
        split_bytes = spec.split_bytes or max(1, ceil(size_bytes / TEXTBOOK_TASKS))
        halved = msgspec.structs.replace(spec, split_bytes=split_bytes)
        return Plan(plan_job(halved, files, slots=1).splits, TEXTBOOK_TASKS)
    if key is None:
        raise InvalidError(
            f"The input is {human_size(size_bytes)}, and a whole trace takes "
            f"{human_size(MAX_WHOLE_BYTES)} at most. Give a few lines of it, or pass --key KEY."
        )
    return plan_job(spec, files, Settings().host_slots)


def _meanings(text: str) -> list[Any]:
    """`7` stands for the number and for the string."""
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return [text, ast.literal_eval(text)]
    return [text]


class _Watcher:
    """Copies to the page what one task handles: all of it, or what has one of `keys`."""

    def __init__(self, page: Page, work: Work, task: Task, keys: list[Any] | None) -> None:
        self._page, self._work, self._task, self._keys = page, work, task, keys
        self._maps = zip(work.maps, map_names(work), strict=True)
        # The engine asks for its taps in the order of the phases, so this follows the step.
        self._step, self._name = work.reduces or Step(), work.names[0] if work.reduces else "read"
        self._reads_files = work.feed == "splits"
        self._reducer_is_watched = False

    def attach(self) -> Work:
        """To follow a key, functions are wrapped too: only they link an input to its output."""
        self._task.tap = self._tap  # type: ignore[method-assign]
        work = self._work
        if self._keys is None:
            return work
        if self._reads_files and work.maps:
            first = work.maps[0]
            mappers = {glob: self._mapper(each) for glob, each in (first.mappers or {}).items()}
            mapper = self._mapper(first.mapper) if callable(first.mapper) else first.mapper
            first = replace(first, mapper=mapper, mappers=mappers or None)
            work = replace(work, maps=(first, *work.maps[1:]))
        if work.reduces and callable(work.reduces.reducer):
            self._reducer_is_watched = True
            reducer = self._reducer(work.reduces.reducer)
            work = replace(work, reduces=replace(work.reduces, reducer=reducer))
        return work

    def _box(self, point: str, step: Step, name: str) -> Box:
        return self._page.box(point, step, name, self._task.assignment)

    def _tap(self, point: str, batches: Iterator[Any]) -> Iterator[Any]:
        if point == "records":
            self._step, self._name = next(self._maps, (Step(), "read"))
            reads_files, self._reads_files = self._reads_files, False
            if not reads_files:  # they are the output of the step before, which is shown
                return batches
        if point == "combined" and not combiner_of(self._step):
            return batches
        box = self._box(point, self._step, self._name)
        if point == "records":
            return self._records(batches, box) if self._keys is None else batches
        if point == "reduced" and self._reducer_is_watched:
            return batches
        return self._pairs(batches, box, self._step if point in ("mapped", "combined") else None)

    def _records(self, pieces: Iterator[Piece], box: Box) -> Iterator[Piece]:
        for piece in pieces:
            box.add(list(piece.pairs()))
            yield piece

    def _pairs(self, batches: Iterator[Pairs], box: Box, mapping: Step | None) -> Iterator[Pairs]:
        for batch in batches:
            shown = batch if self._keys is None else self._matching(batch, mapping)
            values = decode(shown.column("value"))
            keys = group_keys(shown) if box.is_grouped else shown.column("key")
            box.add(list(zip(decode(keys), values, strict=True)))
            yield batch

    def _matching(self, batch: Pairs, mapping: Step | None) -> Pairs:
        """Under a secondary sort, the key that is followed is the one that the reducer gets."""
        column, keys = group_keys(batch), self._keys or []
        if mapping and mapping.group_key:
            column = map_keys(mapping.group_key, column, "group_key", self._task)
        rows = [row for row, key in enumerate(decode(column)) if key in keys]
        return batch.take(rows) if rows else batch.slice(0, 0)

    def _mapper(self, function: PairFunction) -> PairFunction:
        step, keys = self._work.maps[0], self._keys or []
        box = self._box("sources", step, map_names(self._work)[0])
        group_key: Callable[[Any], Any] = step.group_key or (lambda key: key)

        def is_followed(pair: Any) -> bool:
            with suppress(Exception):  # the engine says what is wrong with such a pair
                return group_key(pair[0]) in keys
            return False

        def watched(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
            record, found = box.show((key, value)), False  # before the mapper can change it
            for pair in function(key, value) or ():
                if not found and (found := is_followed(pair)):
                    box.add_text(f"{short_name(self._task.position.url or '')}  {record}")
                yield pair

        return lambda key, value: (function if box.is_full else watched)(key, value)

    def _reducer(self, function: PairFunction) -> PairFunction:
        step, name, keys = self._step, self._name, self._keys or []

        def watched(key: Any, values: Any) -> Iterator[tuple[Any, Any]]:
            for pair in function(key, values) or ():
                self._box("reduced", step, name).add([pair])
                yield pair

        return lambda key, values: (watched if key in keys else function)(key, values)
