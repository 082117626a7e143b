"""How a key and a value become the columns of a table, for CSV and Parquet output."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

from mapreduce.formats.base import FormatError, Pair


@dataclass(frozen=True)
class Side:
    """The columns that keys, or values, fill."""

    role: str
    kind: type | None  # dict or tuple to spread, NoneType to leave out, or None for one column
    fields: tuple[Any, ...] = ()

    @classmethod
    def of(cls, role: str, item: Any, other: Any) -> Self:
        if isinstance(item, dict):
            return cls(role, dict, tuple(item))
        if isinstance(item, tuple) or (isinstance(item, list) and other is None):
            return cls(role, type(item), tuple(range(len(item))))
        if item is None and isinstance(other, dict | tuple | list):
            return cls(role, type(None))
        return cls(role, None)

    @property
    def names(self) -> list[str]:
        if self.kind is None:
            return [self.role]
        if self.kind is dict:
            return list(map(str, self.fields))
        return [f"{self.role}_{index + 1}" for index in self.fields]

    def columns(self, items: Sequence[Any]) -> list[Sequence[Any]]:
        kinds = set(map(type, items))
        if self.kind is None:
            if not any(issubclass(kind, dict | tuple) for kind in kinds):
                return [items]
        elif self.kind is type(None):
            if kinds <= {type(None)}:
                return []
        elif all(issubclass(kind, self.kind) for kind in kinds) and all(
            size == len(self.fields) for size in set(map(len, items))
        ):
            try:
                return [list(map(itemgetter(field), items)) for field in self.fields]
            except KeyError:
                pass
        raise FormatError(
            f"The {self.role}s differ in shape: the first gave the columns {self.names!r:.200}, "
            "and a later one does not fit them. Yield one shape, or "
            'set output_format = "jsonl".'
        )


class Layout:
    """A table's columns, fixed by its first record. Tuples and dicts fill one for each field."""

    def __init__(self, key: Any, value: Any, names: Sequence[str] | None) -> None:
        self.key = Side.of("key", key, value)
        self.value = Side.of("value", value, key)
        found = self.key.names + self.value.names
        self.names = found if names is None else list(names)
        if not found or len(set(self.names)) != len(self.names) or len(self.names) != len(found):
            raise FormatError(
                f"The records have the fields {found!r:.200}, which cannot be named "
                f"{self.names!r:.200}. Give the output format one name for each in columns=[...]."
            )

    def columns(self, keys: Sequence[Any], values: Sequence[Any]) -> list[Sequence[Any]]:
        return self.key.columns(keys) + self.value.columns(values)


def pair_of(row: Any) -> Pair:
    """A row as a result gives it: a pair if it has just a key and a value, else `(None, row)`."""
    if isinstance(row, dict) and row.keys() == {"key", "value"}:
        return _hashable(row["key"]), row["value"]
    return None, row


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key
