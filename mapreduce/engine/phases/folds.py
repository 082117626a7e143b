"""What each declared aggregate does to the values of many keys at once.

Each has a kernel for columns of numbers, and falls back on Python for the rest, so that the result
never depends on a column's type.
"""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapreduce.api.steps import Aggregate, Top
from mapreduce.engine.columnar import columns
from mapreduce.engine.columnar.columns import cut, decode, encode, tuples_of
from mapreduce.engine.columnar.kernels import sort_codes

Numbers = NDArray[Any]


class Fold(ABC):
    """`groups` gives each row's group, from 0 to `count`. Results have a row for each group."""

    def start(self, values: pa.Array, groups: Numbers, count: int) -> pa.Array:
        """States from values."""
        return self.merge(values, groups, count)

    @abstractmethod
    def merge(self, states: pa.Array, groups: Numbers, count: int) -> pa.Array: ...

    def finish(self, states: pa.Array) -> pa.Array:
        return states


class Sum(Fold):
    def merge(self, states: pa.Array, groups: Numbers, count: int) -> pa.Array:
        numbers = _numbers(states)
        if numbers is None or _may_overflow(numbers):
            return _in_python(sum, states, groups)
        totals = np.zeros(count, numbers.dtype)
        with np.errstate(all="ignore"):
            np.add.at(totals, groups, numbers)
        return pa.array(totals)


class Count(Sum):
    def start(self, values: pa.Array, groups: Numbers, count: int) -> pa.Array:
        return pa.array(np.bincount(groups, minlength=count))


class Extreme(Fold):
    """The least or the greatest value. NaN wins, so that order cannot matter."""

    def __init__(self, kernel: np.ufunc, choose: Callable[[list[Any]], Any]) -> None:
        self._kernel, self._choose = kernel, choose

    def merge(self, states: pa.Array, groups: Numbers, count: int) -> pa.Array:
        numbers = _numbers(states)
        if numbers is None or _has_negative_zero(numbers):
            return _in_python(self._extreme, states, groups)
        extremes = np.empty(count, numbers.dtype)
        extremes[groups] = numbers
        with np.errstate(invalid="ignore"):
            self._kernel.at(extremes, groups, numbers)
        return pa.array(extremes)

    def _extreme(self, values: list[Any]) -> Any:
        return self._choose([value for value in values if value != value] or values)


class Mean(Fold):
    """Its state is a sum and a count, since a mean of means would be wrong."""

    def start(self, values: pa.Array, groups: Numbers, count: int) -> pa.Array:
        return tuples_of([fold.start(values, groups, count) for fold in (Sum(), Count())])

    def merge(self, states: pa.Array, groups: Numbers, count: int) -> pa.Array:
        return tuples_of([Sum().merge(_field(states, i), groups, count) for i in range(2)])

    def finish(self, states: pa.Array) -> pa.Array:
        return encode([total / count for total, count in decode(states)])


class Largest(Fold):
    def __init__(self, k: int) -> None:
        self._k = k

    def start(self, values: pa.Array, groups: Numbers, count: int) -> pa.Array:
        numbers = _numbers(values)
        if numbers is None or np.isnan(numbers).any():
            return _in_python(self._largest, values, groups)
        order = np.lexsort((~numbers if numbers.dtype == np.int64 else -numbers, groups))
        sizes = np.bincount(groups)
        places = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        offsets = np.concatenate([[0], np.cumsum(np.minimum(sizes, self._k))]).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, values.take(order[places < self._k]))

    def merge(self, states: pa.Array, groups: Numbers, count: int) -> pa.Array:
        if not pa.types.is_list(states.type):
            states = encode(decode(states), list)
        return self.start(states.flatten(), np.repeat(groups, np.diff(states.offsets)), count)

    def _largest(self, values: list[Any]) -> list[Any]:
        if any(value != value for value in values):
            raise ValueError("NaN is neither larger nor smaller than a number. Leave it out.")
        return heapq.nlargest(self._k, values)


class Fields(Fold):
    """One aggregate for each field of a tuple, or for some of the fields of a dict."""

    def __init__(self, folds: Sequence[Fold], names: Sequence[str] | None) -> None:
        self._folds, self._names = folds, names

    def start(self, values: pa.Array, groups: Numbers, count: int) -> pa.Array:
        places: Sequence[int | str] = self._names or range(len(self._folds))
        fields = zip(places, self._folds, strict=True)
        return tuples_of([fold.start(_field(values, at), groups, count) for at, fold in fields])

    def merge(self, states: pa.Array, groups: Numbers, count: int) -> pa.Array:
        fields = enumerate(self._folds)
        return tuples_of([fold.merge(_field(states, at), groups, count) for at, fold in fields])

    def finish(self, states: pa.Array) -> pa.Array:
        results = [fold.finish(_field(states, at)) for at, fold in enumerate(self._folds)]
        if self._names is None:
            return tuples_of(results)
        rows = zip(*map(decode, results), strict=True)
        return encode([dict(zip(self._names, row, strict=True)) for row in rows])


_FOLDS = {
    "sum": Sum(),
    "count": Count(),
    "min": Extreme(np.minimum, min),
    "max": Extreme(np.maximum, max),
    "mean": Mean(),
}


def fold_of(aggregate: Aggregate) -> Fold:
    if isinstance(aggregate, str):
        return _FOLDS[aggregate]
    if isinstance(aggregate, Top):
        return Largest(aggregate.k)
    if isinstance(aggregate, dict):
        return Fields(list(map(fold_of, aggregate.values())), list(aggregate))
    return Fields(list(map(fold_of, aggregate)), None)


def _numbers(column: pa.Array) -> Numbers | None:
    if column.null_count or column.type not in (pa.int64(), pa.float64()):
        return None
    numbers: Numbers = column.to_numpy()
    return numbers


def _may_overflow(numbers: Numbers) -> bool:
    if numbers.dtype != np.int64:
        return False
    return max(int(numbers.max()), -int(numbers.min())) * len(numbers) >= 2**63


def _has_negative_zero(numbers: Numbers) -> bool:
    """Python keeps the first of 0.0 and -0.0, and the kernels keep either."""
    return numbers.dtype == np.float64 and bool(np.signbit(numbers[numbers == 0]).any())


def _field(column: pa.Array, at: int | str) -> pa.Array:
    kind = column.type
    if pa.types.is_struct(kind) and not column.null_count:
        role = columns.marker(kind)
        if isinstance(at, int) and role in (None, columns.TUPLE) and at < kind.num_fields:
            return column.field(at)
        if not columns.marker(kind) and at in kind.names:
            return column.field(at)
    return encode([value[at] for value in decode(column)])


def _in_python(fold: Callable[[list[Any]], Any], values: pa.Array, groups: Numbers) -> pa.Array:
    bounds = np.concatenate([[0], np.cumsum(np.bincount(groups))])
    return encode(list(map(fold, cut(decode(values.take(sort_codes(groups))), bounds))))
