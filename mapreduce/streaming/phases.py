"""Scripts as the phases of a step. Keys and values are bytes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

from mapreduce.api.phases import Combiner, Indices, Mapper, Order, Pairs, Partitioner, Reducer
from mapreduce.formats import Piece, TextOutput
from mapreduce.formats.lines import BytesPiece
from mapreduce.streaming.formats import ScriptPiece
from mapreduce.streaming.key_specs import KeyFields
from mapreduce.streaming.layouts import Layout
from mapreduce.streaming.scripts.piping import pipe_through
from mapreduce.streaming.scripts.script import Script

if TYPE_CHECKING:
    import pyarrow as pa

    from mapreduce.engine.task import Task


@dataclass(frozen=True)
class ScriptMapper(Mapper):
    """Each input file gets a process of its own, since its environment names that file."""

    script: Script | None  # None passes the lines on
    writes: Layout
    # For input that is taken as pairs: how it is cut, and how the script receives it.
    recut: tuple[Layout, Layout] | None = None
    maps_empty_files: bool = True

    def map(self, pieces: Iterator[Piece], task: "Task") -> Iterator[Pairs]:
        def origin(piece: Piece) -> tuple[int, str | None, range | None]:
            portion = piece.portion if isinstance(piece, ScriptPiece) else None
            return task.input, task.position.url, portion

        for (_, url, portion), served in groupby(pieces, origin):
            yield from self._map(map(self._lines, served), url, portion, task)
        for part in task.assignment.slices:
            if self.maps_empty_files and not part.file.size_bytes:
                yield from self._map(iter(()), part.file.url, range(0), task)

    def _map(
        self, blocks: Iterator[bytes], url: str | None, portion: range | None, task: "Task"
    ) -> Iterator[Pairs]:
        settings: dict[str, object] = {"mapreduce.job.maps": task.assignment.tasks}
        if url is not None:
            settings["mapreduce.map.input.file"] = url
        if portion is not None:
            settings["mapreduce.map.input.start"] = portion.start
            settings["mapreduce.map.input.length"] = len(portion)
        if self.script:
            blocks = pipe_through(self.script, blocks, task, url, settings)
        # A run may drop the reducers, and with them the script that would unfold the rows.
        writes = self.writes if task.assignment.partitions else replace(self.writes, folds=False)
        return map(writes.pairs, blocks)

    def _lines(self, piece: Piece) -> bytes:
        if isinstance(piece, BytesPiece):
            lines = piece.data
        else:
            TextOutput().writer(text := BytesIO()).write(piece.keys(), piece.values())
            lines = text.getvalue()
        if self.recut:
            stored, received = self.recut
            return b"".join(received.blocks([stored.pairs(lines)]))
        return lines


@dataclass(frozen=True)
class LineOrder(Order):
    """By the chosen key fields, then by the whole key, then by value, so that nothing is tied."""

    by: KeyFields | None = None

    def prepare(self, pairs: Pairs, task: "Task") -> Pairs:
        from mapreduce.streaming.columns.ranks import ranks

        for number, rank in enumerate(ranks(pairs.column("key"), self.by) if self.by else []):
            pairs = pairs.append_column(f"rank {number}", rank)
        return pairs

    def sort(self, pairs: Pairs, task: "Task") -> Indices:
        from mapreduce.streaming.columns.ranks import sort_by

        return sort_by(self._criteria(pairs))

    def at(self, pairs: Pairs, row: int, task: "Task") -> Any:
        return [column[row].as_py() for column in self._criteria(pairs)]

    @staticmethod
    def _criteria(pairs: Pairs) -> list["pa.Array"]:
        ranks = [name for name in pairs.schema.names if name.startswith("rank")]
        return [pairs.column(name) for name in (*ranks, "key", "value")]


@dataclass(frozen=True)
class HadoopPartitioner(Partitioner):
    """Hadoop's HashPartitioner or, given fields, its KeyFieldBasedPartitioner."""

    by: KeyFields | None = None

    def assign(self, pairs: Pairs, partitions: int, task: "Task") -> Indices:
        import numpy as np

        from mapreduce.streaming.columns.hashing import hadoop_partitions

        if partitions == 1:
            return np.zeros(pairs.num_rows, np.int64)
        return hadoop_partitions(pairs.column("key"), self.by, partitions)


@dataclass(frozen=True)
class ScriptCombiner(Combiner):
    script: Script
    layout: Layout
    order: Order

    def combine(self, pairs: Pairs, task: "Task") -> Iterator[Pairs]:
        from mapreduce.engine.columnar.pairs import take_in_batches

        rows = self.order.sort(self.order.prepare(pairs, task), task)
        blocks = self.layout.blocks(take_in_batches(pairs, rows, task.batch_bytes))
        return map(self.layout.pairs, pipe_through(self.script, blocks, task))


@dataclass(frozen=True)
class ScriptReducer(Reducer):
    """Hadoop starts a reducer that has no input and drops what it prints. Here none is started."""

    script: Script
    reads: Layout
    writes: Layout

    def reduce(self, batches: Iterator[Pairs], task: "Task") -> Iterator[Pairs]:
        if (first := next(batches, None)) is not None:
            blocks = self.reads.blocks(_noting_groups(chain([first], batches), task))
            yield from map(self.writes.pairs, pipe_through(self.script, blocks, task))


def _noting_groups(batches: Iterator[Pairs], task: "Task") -> Iterator[Pairs]:
    """The script finds the groups itself, but the job's report counts them too."""
    import numpy as np

    from mapreduce.engine.columnar.pairs import group_starts, weights

    open_key, open_records = None, 0
    for batch in batches:
        keys, starts = batch.column("key"), group_starts(batch)
        sizes = np.diff(starts, append=len(batch))
        if (times := weights(batch)) is not None:
            sizes = np.add.reduceat(times, starts, dtype=np.int64)
        continues = keys[0].as_py() == open_key
        sizes[0] += continues * open_records
        task.counters["reduce_input_groups"] += len(starts) - continues
        largest = keys[starts[sizes.argmax()]].as_py()
        task.note_group(largest.decode(errors="backslashreplace"), int(sizes.max()))
        open_key, open_records = keys[-1].as_py(), sizes[-1]
        yield batch
