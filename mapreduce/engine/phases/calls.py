"""Call a user's per-record function over many records, and say which one it failed on."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from operator import length_hint
from time import monotonic
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.api.steps import Hook, PairFunction
from mapreduce.engine.phases.collect import Collector, flatten
from mapreduce.engine.task import JOB_ERRORS, SETUP_ERRORS, Task
from mapreduce.protocol import Position

MAX_STRETCH_RECORDS = 256
SLOW_S = 0.1


class Caller:
    """Drives the functions of one phase of one task."""

    def __init__(self, task: Task, phase: str, shuffled: bool) -> None:
        self._task, self._phase = task, phase
        self._collector = Collector(task.batch_bytes, shuffled)
        self._stretch, self._report_at_s = 1, 0.0

    def each(
        self,
        function: PairFunction,
        keys: Sequence[Any],
        values: Sequence[Any],
        locate: Callable[[int], Position],
        recall: Callable[[], Sequence[Any]],
    ) -> Iterator[Pairs]:
        """`recall` makes the values again, since a failing call may have changed its own."""
        task, recall = self._task, cache(recall)
        end = 0  # of the stretch of records at hand
        waiting: Iterator[Any] = iter(())

        def blame(error: BaseException) -> BaseException:
            # Asking the iterator afterwards keeps a record counter out of the hot loop.
            index = end - max(length_hint(waiting), 1)
            return task.blame(self._phase, error, locate(index), (keys[index], recall()[index]))

        def forgiving(key: Any, value: Any) -> Any:
            try:
                return self._collector.settle(function(key, value))
            except (*SETUP_ERRORS, MemoryError):
                raise
            except Exception as error:
                return task.skip(blame(error))

        def stretches() -> Iterator[Iterator[Any]]:
            nonlocal end, waiting
            call = forgiving if task.spec.max_skipped_records else function
            while end < len(keys):
                start, end = end, min(end + self._stretch, len(keys))
                waiting = iter([*keys[start:end], None])  # only a whole pass takes the spare item
                started_s = monotonic()
                yield map(call, waiting, values[start:end])
                # `map` takes a StopIteration out of the function for the end of its input.
                if length_hint(waiting):
                    raise RuntimeError(
                        "StopIteration escaped from job code. Give next() a default."
                    )
                task.piece_left = 1 - end / len(keys)
                self._keep_pace(monotonic() - started_s)

        batches = self._collector.batches(flatten(chain.from_iterable(stretches())))
        try:
            yield from batches
        except JOB_ERRORS as error:
            raise blame(error) from None

    def _keep_pace(self, took_s: float) -> None:
        """Slow job code needs minutes for one batch, and must be seen to advance meanwhile."""
        if took_s < SLOW_S:
            self._stretch = min(2 * self._stretch, MAX_STRETCH_RECORDS)
        else:
            self._stretch = max(self._stretch // 2, 1)
        if monotonic() > self._report_at_s:
            self._report_at_s = monotonic() + SLOW_S
            self._task.report()

    def hook(self, hook: Hook | None) -> Iterator[Pairs]:
        if hook is not None:
            with self._task.blaming(self._phase):
                yield from self._collector.batches(iter(hook() or ()))
