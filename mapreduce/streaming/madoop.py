"""Jobs that give the same files as madoop, the small imitation of Hadoop that courses use."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from dfs.errors import InvalidError, NotFoundError
from mapreduce.api import Job, context
from mapreduce.api.phases import Indices, Pairs, Partitioner
from mapreduce.formats import FormatError, InputFormat, Source
from mapreduce.formats.base import MAX_RECORD_BYTES
from mapreduce.formats.splitting import TOO_LONG, Chunk
from mapreduce.streaming.formats import ScriptOutput, ScriptPiece
from mapreduce.streaming.layouts import Verbatim, WholeLines
from mapreduce.streaming.phases import LineOrder, ScriptMapper, ScriptReducer
from mapreduce.streaming.scripts.piping import pipe_through
from mapreduce.streaming.scripts.script import Script

if TYPE_CHECKING:
    from mapreduce.engine.task import Task

PORTION_BYTES = 10 << 20
SEARCH_BYTES = 64 << 10
MAX_REDUCERS = 500  # each takes one of the job's counters
# A job is stored, so of the caller's variables it carries only those that hold no secrets.
CARRIED = re.compile(r"PATH|PYTHON(PATH|UTF8|IOENCODING)|VIRTUAL_ENV|LANG|LC_\w+|TZ")


def madoop_job(
    mapper: str,
    reducer: str,
    *,
    partitioner: str | None = None,
    reducers: int = 4,
    environment: Mapping[str, str] | None = None,
) -> Job:
    """Each script is a path, and runs in the present working folder."""
    if not 1 <= reducers <= MAX_REDUCERS:
        raise InvalidError(f"--madoop takes 1 to {MAX_REDUCERS} reducers, not {reducers}.")
    carried = {name: value for name, value in os.environ.items() if CARRIED.fullmatch(name)}
    carried |= environment or {}

    def script(role: str, path: str, *arguments: str) -> Script:
        if not os.path.isfile(path):
            raise NotFoundError(
                f"The {role} {path} does not exist. With --madoop it is a path, with no arguments."
            )
        words = (path, *arguments)
        return Script(role, words, carried, os.getcwd(), reporter_prefix=None, exports_task=False)

    chooser = script("partitioner", partitioner, str(reducers)) if partitioner else None
    return Job(
        ScriptMapper(script("mapper", mapper), WholeLines(folds=True), maps_empty_files=False),
        ScriptReducer(script("reducer", reducer), WholeLines(), Verbatim()),
        order=LineOrder(),
        partitioner=MadoopPartitioner(chooser),
        reducers=reducers,
        name="madoop",
        input_format=MadoopInput(),
        output_format=MadoopOutput(b"", b""),
        success_marker=False,
        task_timeout_s=600,
        backups=False,  # two attempts would share the caller's folder
    )


def madoop_inputs(url: str) -> list[str]:
    """Every file directly in a folder, hidden ones too."""
    from mapreduce.urls import open_url, reaching

    filesystem, path = open_url(url)
    with reaching(url):
        if not filesystem.isdir(path):
            return [url]
        files = sorted(
            os.path.basename(entry["name"])
            for entry in filesystem.ls(path, detail=True)
            if entry["type"] == "file" or (entry.get("islink") and filesystem.isfile(entry["name"]))
        )
    if not files:
        raise NotFoundError(f"{url}: this input holds no file. Check the path.")
    return [f"{url.rstrip('/')}/{name}" for name in files]


class _RawPiece(ScriptPiece):
    @property
    def data(self) -> bytes:
        return self.chunk.raw

    def __len__(self) -> int:
        return super().__len__() or 1


class MadoopInput(InputFormat):
    """A file is cut after the last LF before each multiple of 10 MiB, and before its end."""

    def read(self, source: Source) -> Iterator[ScriptPiece]:
        return self.pieces(source)  # nothing is decompressed

    def pieces(self, source: Source) -> Iterator[ScriptPiece]:
        file, size_bytes = source.file, source.file.seek(0, io.SEEK_END)
        first = source.start + -source.start % PORTION_BYTES
        for mark in range(first, min(source.end, size_bytes), PORTION_BYTES):
            next_mark = min(mark + PORTION_BYTES, size_bytes)
            start, end = _line_start(file, mark), _line_start(file, next_mark)
            if next_mark - end > MAX_RECORD_BYTES:
                raise FormatError(f"{source.name}: {TOO_LONG}")
            unended = range(end, size_bytes if next_mark == size_bytes else end)
            for portion in filter(None, (range(start, end), unended)):
                file.seek(portion.start)
                yield _RawPiece(Chunk(portion.start, file.read(len(portion))), portion)


def _line_start(file: BinaryIO, offset: int) -> int:
    """Gives up once the line is too long for a record."""
    limit = max(0, offset - MAX_RECORD_BYTES - 1)
    while offset > limit:
        start = file.seek(max(limit, offset - SEARCH_BYTES))
        if after_lf := file.read(offset - start).rfind(b"\n") + 1:
            return start + after_lf
        offset = start
    return limit


def _lines_counter(partition: int) -> str:
    return f"partition_{partition}_records"


@dataclass(frozen=True)
class MadoopPartitioner(Partitioner):
    """By the key's MD5, or by a script that prints a number for each line."""

    script: Script | None

    def assign(self, pairs: Pairs, partitions: int, task: "Task") -> Indices:
        import numpy as np

        from mapreduce.engine.columnar.pairs import weights
        from mapreduce.streaming.columns.hashing import md5_partitions
        from mapreduce.streaming.columns.lines import joined, read_partitions

        if self.script:
            lines = joined(pairs.column("key"), pairs.column("value"))
            printed = b"".join(pipe_through(self.script, [lines], task))
            with task.blaming("partition"):
                assigned = read_partitions(printed, pairs.num_rows, partitions)
        else:
            assigned = md5_partitions(pairs.column("key"), partitions)
        for partition, records in enumerate(np.bincount(assigned, weights(pairs))):
            task.counters[_lines_counter(partition)] += int(records)
        return assigned


class MadoopOutput(ScriptOutput):
    """Only partitions that got records have a part, and those are numbered without gaps."""

    @property
    def writes_empty_parts(self) -> bool:  # type: ignore[override]
        return context.counters[_lines_counter(context.task.assignment.task)] > 0

    def file_name(self, part: str) -> str:
        earlier = range(context.task.assignment.task)
        return f"part-{sum(context.counters[_lines_counter(n)] > 0 for n in earlier):05d}"
