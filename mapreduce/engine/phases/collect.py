"""The hot loop: turn the pairs that job code yields into columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from traceback import walk_tb
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import (
    ATOMS,
    PICKLE,
    encode,
    freeze,
    repeated,
    snapshot,
)
from mapreduce.engine.columnar.keys import ALWAYS_VALID, checked
from mapreduce.engine.columnar.pairs import pairs_of, rows_within

FIRST_BATCH_ROWS = 16
MAX_BATCH_ROWS = 16_384  # few enough that their Python objects stay in the processor's cache

NOT_A_PAIR = (
    "Job code must yield (key, value) pairs, or return a list of them or None, but gave {}. "
    "To give one pair, write `yield key, value`."
)

_VARIES = object()


def flatten(results: Iterable[Any]) -> Iterator[Any]:
    """The pairs from many calls of a user's function, with no Python code between them."""
    results = iter(results)
    return chain.from_iterable(filter(None, chain(map(_pairs, islice(results, 1)), results)))


class Collector:
    """`shuffled` says that keys are about to be grouped, and so must be valid keys.

    Each pair is checked and copied as it arrives, since job code may change it afterwards. That is
    cheapest when it resembles the pairs of the batch before, as it does in most jobs.
    """

    def __init__(self, batch_bytes: int, shuffled: bool) -> None:
        self._batch_bytes = batch_bytes
        self._admit_key: Callable[[Any], Any] = checked if shuffled else snapshot
        self._plain_keys = ALWAYS_VALID if shuffled else ATOMS
        self._admit_value: Callable[[Any], Any] = snapshot
        self._rows = FIRST_BATCH_ROWS
        self._is_first = True
        # The latest types, where they need no check and no copy.
        self._key_type: type | None = None
        self._value_type: type | None = None
        self._constant: Any = _VARIES  # the value of every recent pair, as when a job counts

    def batches(self, pairs: Iterator[Any]) -> Iterator[Pairs]:
        while True:
            wanted = self._rows
            try:
                batch = self._take(islice(pairs, wanted))
            except (TypeError, ValueError) as error:
                if _is_from_unpacking(error):
                    raise TypeError(NOT_A_PAIR.format(f"something else ({error})")) from None
                raise
            if batch is None:
                return
            full = batch.num_rows == wanted
            limit = min(4 * wanted if full else wanted, MAX_BATCH_ROWS)
            self._rows = min(rows_within(batch, self._batch_bytes), limit)
            yield batch
            if not full:
                return

    def settle(self, emitted: Any) -> list[tuple[Any, Any]]:
        """All pairs of one call, checked and copied, so that a failure leaves none behind."""
        pairs = map(_pair, _pairs(emitted) or ())
        return [(self._admit_key(key), snapshot(value)) for key, value in pairs]

    def _take(self, pairs: Iterator[Any]) -> "Pairs | None":
        keys: list[Any] = []
        key_type, value_type, constant = self._key_type, self._value_type, self._constant
        if self._is_first:
            pairs = map(_pair, pairs)
        elif constant is not _VARIES:
            for key, value in pairs:
                if value is not constant or type(key) is not key_type:
                    pairs = chain([(key, value)], pairs)
                    break
                keys.append(key)
            else:
                if keys:
                    return pairs_of(encode(keys, key_type), repeated(constant, len(keys)))
        values = [constant] * len(keys)
        admit_key, admit_value = self._admit_key, self._admit_value
        steady_keys = steady_values = True
        for key, value in pairs:
            if type(key) is not key_type:
                key, steady_keys = admit_key(key), False
            if type(value) is not value_type:
                value, steady_values = admit_value(value), False
            keys.append(key)
            values.append(value)
        if not keys:
            return None
        value_column = encode(values, value_type if steady_values else None)
        self._expect_more_like(keys[-1], values, pickled=PICKLE in str(value_column.type))
        return pairs_of(encode(keys, key_type if steady_keys else None), value_column)

    def _expect_more_like(self, key: Any, values: list[Any], pickled: bool) -> None:
        last = values[-1]
        self._is_first = False
        self._key_type = type(key) if type(key) in self._plain_keys else None
        self._value_type = type(last) if type(last) in ATOMS else None
        constant = self._key_type and self._value_type and all(v is last for v in values[::64])
        self._constant = last if constant else _VARIES
        self._admit_value = freeze if pickled else snapshot


def _pairs(returned: Any) -> Any:
    if isinstance(returned, Mapping):
        raise TypeError(NOT_A_PAIR.format("a dict, and not its `items()`"))
    return returned


def _pair(given: Any) -> Any:
    """Unpacking alone would take a string of two letters, or a dict of two keys, for a pair."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(NOT_A_PAIR.format(f"{given!r:.80}"))
    return given


def _is_from_unpacking(error: Exception) -> bool:
    *_, (frame, _) = walk_tb(error.__traceback__)
    return frame.f_globals is globals() and any(s in str(error) for s in ("unpack", "not iterable"))
