"""The five phases of a step, as the engine drives them: on columns.

Per-record functions, batch functions and declared aggregates are all wrapped in these interfaces.
A `Step` also accepts an implementation in place of a function.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from mapreduce.formats import Piece

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from mapreduce.engine.task import Task

# Columns `key` and `value`, in the types of `engine.columnar`, and whatever the `Order` added.
Pairs: TypeAlias = "pa.RecordBatch"
Indices: TypeAlias = "NDArray[np.int64]"


class Mapper(ABC):
    @abstractmethod
    def map(self, pieces: Iterator[Piece], task: "Task") -> Iterator[Pairs]:
        """Called once, with all of a task's records."""


class Combiner(ABC):
    def prepare(self, batches: Iterator[Pairs], task: "Task") -> Iterator[Pairs]:
        """Whatever is best done to map output before it is buffered, while it is in the cache."""
        return batches

    @abstractmethod
    def combine(self, pairs: Pairs, task: "Task") -> Iterator[Pairs]:
        """Shrink a buffer of map output. Its pairs are in input order, not grouped."""


class Order(ABC):
    """The order in which pairs reach a reducer. Pairs of one group must end up adjacent."""

    def prepare(self, pairs: Pairs, task: "Task") -> Pairs:
        """Add the columns that sorting needs. They travel through the shuffle."""
        return pairs

    @abstractmethod
    def sort(self, pairs: Pairs, task: "Task") -> Indices:
        """The rows of prepared pairs in order, with ties in their present order."""

    def arrange(self, pairs: Pairs, task: "Task") -> Iterator[Pairs]:
        """The pairs themselves in order, in batches."""
        from mapreduce.engine.columnar.pairs import take_in_batches

        return take_in_batches(pairs, self.sort(pairs, task), task.batch_bytes)

    @abstractmethod
    def at(self, pairs: Pairs, row: int, task: "Task") -> Any:
        """Something that compares as the row sorts."""

    def comparables(self, pairs: Pairs, task: "Task") -> Callable[[int], Any]:
        """`at`, for many rows of one batch."""
        return lambda row: self.at(pairs, row, task)

    def of_groups(self) -> "Order":
        """How groups are ordered among themselves, given pairs keyed by their grouping key."""
        return self


class Partitioner(ABC):
    @abstractmethod
    def assign(self, pairs: Pairs, partitions: int, task: "Task") -> Indices:
        """The partition of each prepared pair."""


class Reducer(ABC):
    @abstractmethod
    def reduce(self, batches: Iterator[Pairs], task: "Task") -> Iterator[Pairs]:
        """Called once, with a whole partition in order. A group may span batches."""
