"""The hot loop: turn the pairs that job code yields into columns."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import ATOMS, encode, snapshot
from mapreduce.engine.columnar.keys import checked
from mapreduce.engine.columnar.pairs import pairs_of, rows_within

FIRST_BATCH_ROWS = 16
MAX_BATCH_ROWS = 16_384  # few enough that their Python objects stay in the processor's cache

NOT_A_PAIR = (
    "Job code must yield (key, value) pairs, or return a list of them or None, but {}. "
    "To give one pair, write `yield key, value`."
)


def flatten(results: Iterable[Any]) -> Iterator[Any]:
    """The pairs from many calls of a user's function, with no Python code between them."""
    return chain.from_iterable(filter(None, results))


class Collector:
    """`shuffled` says that keys are about to be grouped, and so must be valid keys."""

    def __init__(self, batch_bytes: int, shuffled: bool) -> None:
        self._batch_bytes = batch_bytes
        self._admit_key: Callable[[Any], Any] = checked if shuffled else snapshot
        self._rows = FIRST_BATCH_ROWS
        # The types of the latest pair, where they need no check and no copy. Most jobs keep to
        # them, and then a pair costs two comparisons.
        self._key_type: type | None = None
        self._value_type: type | None = None

    def batches(self, pairs: Iterator[Any]) -> Iterator[Pairs]:
        while True:
            wanted = self._rows
            if (batch := self._take(pairs)) is None:
                return
            full = batch.num_rows == wanted
            limit = min(4 * wanted if full else wanted, MAX_BATCH_ROWS)
            self._rows = min(rows_within(batch, self._batch_bytes), limit)
            yield batch
            if not full:
                return

    def settle(self, emitted: Any) -> list[tuple[Any, Any]]:
        """All pairs of one call, checked and copied, so that a failure leaves none behind."""
        return [(self._admit_key(key), snapshot(value)) for key, value in emitted or ()]

    def _take(self, pairs: Iterator[Any]) -> "Pairs | None":
        keys: list[Any] = []
        values: list[Any] = []
        key_type, value_type, admit_key = self._key_type, self._value_type, self._admit_key
        steady_keys = steady_values = True
        try:
            for key, value in islice(pairs, self._rows):
                if type(key) is not key_type:
                    key, steady_keys = admit_key(key), False
                if type(value) is not value_type:
                    value, steady_values = snapshot(value), False
                keys.append(key)
                values.append(value)
        except (TypeError, ValueError) as error:
            if error.__traceback__ and error.__traceback__.tb_next is None and _unpacking(error):
                raise TypeError(NOT_A_PAIR.format(f"gave something else ({error})")) from None
            raise
        if not keys:
            return None
        last_key, last_value = type(keys[-1]), type(values[-1])
        self._key_type = last_key if last_key in ATOMS and last_key is not float else None
        self._value_type = last_value if last_value in ATOMS else None
        return pairs_of(
            encode(keys, key_type if steady_keys else None),
            encode(values, value_type if steady_values else None),
        )


def _unpacking(error: Exception) -> bool:
    return "unpack" in str(error) or "not iterable" in str(error)
