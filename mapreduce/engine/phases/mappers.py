"""Mappers: per record, and per batch."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from mapreduce.api.phases import Mapper, Pairs
from mapreduce.api.steps import PairFunction, Step
from mapreduce.engine.columnar.keys import ordinals
from mapreduce.engine.columnar.pairs import PairsPiece, in_batches
from mapreduce.engine.phases.batches import offered_pairs, returned_pairs
from mapreduce.engine.phases.calls import Caller
from mapreduce.engine.task import Task, show
from mapreduce.formats import FormatError, Piece
from mapreduce.protocol import Position


def mapper_of(step: Step, shuffled: bool) -> Mapper:
    if isinstance(step.mapper, Mapper):
        return step.mapper
    return BatchMapper(step, shuffled) if step.batch_mapper else RecordMapper(step, shuffled)


class RecordMapper(Mapper):
    def __init__(self, step: Step, shuffled: bool) -> None:
        self._step, self._shuffled = step, shuffled

    def map(self, pieces: Iterator[Piece], task: Task) -> Iterator[Pairs]:
        caller = Caller(task, "map", self._shuffled)
        for piece in pieces:
            function = self._function(piece, task)
            if function is None and isinstance(piece, PairsPiece):
                with task.blaming("map"):
                    passed = piece.batch()
                    if self._shuffled:
                        ordinals(passed.column("key"))  # raises for what cannot be a key
                yield passed
            else:
                locate = partial(_locate, task, piece)
                with task.blaming("map"):  # unpickling runs job code
                    keys, values = piece.keys(), piece.values()
                yield from caller.each(function or _unchanged, keys, values, locate, piece.values)

    def _function(self, piece: Piece, task: Task) -> PairFunction | None:
        step = self._step
        assert not isinstance(step.mapper, Mapper)
        if isinstance(piece, PairsPiece):
            return step.mapper
        if own := task.program.inputs[task.input].mapper:
            return own
        url = task.position.url or ""
        for glob, function in (step.mappers or {}).items():
            path = PurePosixPath(url)
            if path.match(glob) or path.parent.match(glob):
                return function
        if step.mappers and step.mapper is None:
            globs = ", ".join(step.mappers)
            problem = f"{url} matches none of {globs}. Add a glob for it, or a default `mapper`."
            raise task.blame("map", FormatError(problem))
        return step.mapper


class BatchMapper(Mapper):
    def __init__(self, step: Step, shuffled: bool) -> None:
        assert step.batch_mapper is not None
        self._function, self._shuffled = step.batch_mapper, shuffled

    def map(self, pieces: Iterator[Piece], task: Task) -> Iterator[Pairs]:
        for piece in pieces:
            with task.blaming("map"):
                batch = piece.batch()
                if isinstance(piece, PairsPiece):
                    batch = offered_pairs(batch.column("key"), batch.column("value"))
                pairs = returned_pairs(self._function(batch), self._shuffled)
            yield from in_batches(pairs, 4 * task.batch_bytes)


def _unchanged(key: object, value: object) -> tuple[tuple[object, object]]:
    return ((key, value),)


def _locate(task: Task, piece: Piece, index: int) -> Position:
    if isinstance(piece, PairsPiece):
        return Position(key=show(piece.keys()[index]))
    return Position(task.position.url, piece.position(index))
