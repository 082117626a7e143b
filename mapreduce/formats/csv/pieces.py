"""The rows of a CSV file, once parsed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import setitem
from typing import TYPE_CHECKING, Any

from mapreduce.formats.base import ListPiece, Piece

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class TablePiece(Piece):
    """Rows with named fields."""

    offsets: Sequence[int]
    names: list[str]
    columns: Sequence[Sequence[Any]]

    def __len__(self) -> int:
        return len(self.offsets)

    def keys(self) -> Sequence[Any]:
        return self.offsets

    def values(self) -> Sequence[Any]:
        # Filling copies of one dict, a column at a time, is three times as fast as `dict(zip())`.
        rows = list(map(dict.copy, repeat(dict.fromkeys(self.names), len(self))))
        for name, column in zip(self.names, self.columns, strict=True):
            deque(map(setitem, rows, repeat(name), column), maxlen=0)
        return rows

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import batch_of

        return batch_of(self.names, self.columns)

    def position(self, index: int) -> int:
        return self.offsets[index]


class ListsPiece(ListPiece):
    """Rows without names, which may differ in length."""

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import batch_of

        return batch_of(["fields"], [self.value_list])
