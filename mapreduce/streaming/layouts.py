"""How pairs are read from lines, and written as lines."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mapreduce.api.phases import Pairs
from mapreduce.formats.splitting import Chunk

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    # Whether equal lines become one row, with a column `times`. Map output such as `the<TAB>1`
    # shrinks severalfold, but only a script can be given such rows, by way of `blocks`.
    folds: bool = False

    @abstractmethod
    def cut(self, lines: bytes) -> Pairs:
        """Each line ends in one LF."""

    @abstractmethod
    def join(self, pairs: Pairs) -> "pa.Array":
        """A line for each row."""

    def pairs(self, printed: bytes) -> Pairs:
        """Lines end at LF, CRLF or CR."""
        from mapreduce.streaming.columns.lines import fold

        lines = Chunk(0, printed).data
        if not self.folds:
            return self.cut(lines)
        distinct, times = fold(lines)
        return self.cut(distinct).append_column("times", times)

    def blocks(self, batches: Iterable[Pairs]) -> Iterator[bytes]:
        from mapreduce.streaming.columns.lines import unfold

        for pairs in batches:
            yield from unfold(self.join(pairs), pairs)


@dataclass(frozen=True)
class Separated(Layout):
    """The key is the first `key_fields` fields, or the whole of a line that has no more."""

    separator: bytes = b"\t"
    key_fields: int = 1

    def cut(self, lines: bytes) -> Pairs:
        from mapreduce.streaming.columns.lines import cut_pairs

        return cut_pairs(lines, self.separator, self.key_fields)

    def join(self, pairs: Pairs) -> "pa.Array":
        from mapreduce.engine.columnar.keys import join

        return join(pairs.column("key"), self.separator, pairs.column("value"), b"\n")


class WholeLines(Layout):
    """A key keeps its tab and a value its line end, so pairs sort exactly as their lines do."""

    def cut(self, lines: bytes) -> Pairs:
        from mapreduce.streaming.columns.lines import cut_after_tab

        return cut_after_tab(lines)

    def join(self, pairs: Pairs) -> "pa.Array":
        from mapreduce.engine.columnar.keys import join

        return join(pairs.column("key"), pairs.column("value"))


class Verbatim(WholeLines):
    """Not even line ends change."""

    def pairs(self, printed: bytes) -> Pairs:
        from mapreduce.streaming.columns.lines import uncut

        return uncut(printed)
