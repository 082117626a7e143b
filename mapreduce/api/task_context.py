"""`mapreduce.context`: what job code may ask of the task it runs in."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dfs.errors import InvalidError, NotFoundError
from mapreduce.protocol import MAX_COUNTERS

if TYPE_CHECKING:
    from mapreduce.engine.task import Task

MAX_COUNTER_NAME = 200


class Params(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise InvalidError(f"The job needs the parameter {name!r}. Pass --param {name}=VALUE.")


class Context:
    """Outside a task, as when a test calls a mapper, `count` and `status` do no harm."""

    def __init__(self) -> None:
        self.params = Params()
        self.counts: dict[str, int] = {}
        self._task: Task | None = None

    def __reduce__(self) -> str:
        return "context"  # a function that is shipped to a task must find that task's context

    def count(self, name: str, amount: int = 1) -> None:
        """Add to a counter. Only one attempt at each task is counted."""
        if type(amount) is not int:
            if not hasattr(amount, "__index__"):
                raise TypeError(f"Counters hold integers, not {amount!r}. Scale it and round it.")
            amount = operator.index(amount)
        try:
            self.counts[name] += amount
        except KeyError:
            self._start_counter(name, amount)

    def status(self, text: str) -> None:
        """Say what the task is doing. This also shows that it is alive."""
        if self._task:
            self._task.report(str(text))

    def write(self, output: str, key: Any, value: Any) -> None:
        """Add a pair to one of the job's `named_outputs`."""
        self.task.named_outputs.write(output, key, value)

    def side_file(self, name: str) -> Path:
        """Where to find one of the job's `files`."""
        path = self.task.folder / name
        if not path.exists():
            raise NotFoundError(
                f"The job has no side file {name!r}. Add it to `files`, or pass --file PATH."
            )
        return path

    @property
    def input_file(self) -> str | None:
        """The URL of the file that the first step's mapper is reading."""
        return self.task.position.url

    @property
    def counters(self) -> Mapping[str, int]:
        """Totals of the stages that have finished. A counter that nothing added to is 0."""
        return self.task.earlier_counters

    @property
    def round(self) -> int:
        """The round of the enclosing loop, from 0."""
        return self.task.assignment.round

    @property
    def task(self) -> "Task":
        if self._task is None:
            raise InvalidError("This part of `context` exists only while a task runs job code.")
        return self._task

    @contextmanager
    def entered(self, params: Mapping[str, Any], task: "Task | None" = None) -> Iterator[None]:
        before = self.params, self.counts, self._task
        self.params, self.counts, self._task = Params(params), {}, task
        try:
            yield
        finally:
            self.params, self.counts, self._task = before

    def _start_counter(self, name: str, amount: int) -> None:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_COUNTER_NAME):
            raise InvalidError(
                f"A counter's name is a string of 1 to {MAX_COUNTER_NAME} characters, "
                f"not {name!r:.80}."
            ) from None
        if len(self.counts) >= MAX_COUNTERS:
            raise InvalidError(
                f"A job may have {MAX_COUNTERS:,} counters. Yield pairs to count many things."
            ) from None
        self.counts[name] = amount


context = Context()
