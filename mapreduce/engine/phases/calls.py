"""Call a user's per-record function over many records, and say which one it failed on."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from operator import length_hint
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.api.steps import Hook, PairFunction
from mapreduce.engine.phases.collect import Collector, flatten
from mapreduce.engine.task import JOB_ERRORS, SETUP_ERRORS, Task
from mapreduce.protocol import Position


class Caller:
    """Drives the functions of one phase of one task."""

    def __init__(self, task: Task, phase: str, shuffled: bool) -> None:
        self._task, self._phase = task, phase
        self._collector = Collector(task.batch_bytes, shuffled)

    def each(
        self,
        function: PairFunction,
        keys: Sequence[Any],
        values: Sequence[Any],
        locate: Callable[[int], Position],
        recall: Callable[[], Sequence[Any]],
    ) -> Iterator[Pairs]:
        """`recall` makes the values again, since a failing call may have changed its own."""
        task = self._task
        waiting = iter([*keys, None])  # only a complete pass takes the spare item

        recall = cache(recall)

        def blame(error: BaseException) -> BaseException:
            # Asking the iterator afterwards keeps a record counter out of the hot loop.
            index = len(keys) - max(length_hint(waiting), 1)
            return task.blame(self._phase, error, locate(index), (keys[index], recall()[index]))

        def forgiving(key: Any, value: Any) -> Any:
            try:
                return self._collector.settle(function(key, value))
            except (*SETUP_ERRORS, MemoryError):
                raise
            except Exception as error:
                return task.skip(blame(error))

        def finish() -> Iterator[Any]:
            # `map` takes a StopIteration out of the function for the end of its input.
            if length_hint(waiting):
                raise RuntimeError("StopIteration escaped from job code. Give next() a default.")
            yield from ()

        results = map(forgiving if task.spec.max_skipped_records else function, waiting, values)
        batches = self._collector.batches(flatten(chain(results, finish())))
        try:
            yield from batches
        except JOB_ERRORS as error:
            raise blame(error) from None

    def hook(self, hook: Hook | None) -> Iterator[Pairs]:
        if hook is not None:
            with self._task.blaming(self._phase):
                yield from self._collector.batches(iter(hook() or ()))
