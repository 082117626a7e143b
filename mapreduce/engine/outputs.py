"""Write pairs to the job's output, and to its named outputs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from dfs.errors import DfsError, InvalidError
from mapreduce.api.phases import Pairs
from mapreduce.engine.columnar.columns import decode, encode, is_natural, snapshot
from mapreduce.engine.columnar.pairs import pairs_of, rows_within
from mapreduce.formats import Writer

if TYPE_CHECKING:
    from mapreduce.engine.task import Task

MAX_PENDING_PAIRS = 4096


@contextmanager
def format_errors(task: "Task", phase: str) -> Iterator[None]:
    """Around a format, which may be the user's. Trouble with storage is not its fault."""
    try:
        yield
    except (OSError, DfsError) as error:
        task.host_error = error
        raise
    except Exception as error:
        raise task.blame(phase, error) from None


class Part:
    """One output file, which is created when it is first needed."""

    def __init__(self, task: "Task", name: str, named_output: str | None = None) -> None:
        self._task, self._name = task, name
        self.format = task.program.options.writer(named_output)
        self._files = ExitStack()
        self._writer: Writer | None = None

    def open(self) -> Writer:
        if self._writer is None:
            name = self.format.file_name(self._name)
            file = self._files.enter_context(self._task.host.create_output(name))
            with format_errors(self._task, "write"):
                self._writer = self._files.enter_context(self.format.open(file))
        return self._writer

    def write(self, pairs: Pairs) -> None:
        writer, keys, values = self.open(), pairs.column("key"), pairs.column("value")
        with format_errors(self._task, "write"):
            if is_natural(keys.type) and is_natural(values.type):
                writer.write_columns(keys, values)
            else:
                writer.write(decode(keys), decode(values))

    def __enter__(self) -> "Part":
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is not None:
            self._files.__exit__(*failure)
            return
        with format_errors(self._task, "write"):
            self._files.close()


def write_output(batches: Iterator[Pairs], task: "Task") -> None:
    with Part(task, f"part-{task.assignment.task:05d}") as part:
        for pairs in batches:
            part.write(pairs)
            task.counters["output_records"] += pairs.num_rows
        task.counters["output_records"] += 0
        if part.format.writes_empty_parts:
            part.open()


class NamedOutputs(ExitStack):
    """What job code sends to `context.write`. Each output is a subfolder of the job's."""

    def __init__(self, task: "Task") -> None:
        super().__init__()
        self._task = task
        self._parts: dict[str, Part] = {}
        self._pending: dict[str, tuple[list[Any], list[Any]]] = {}
        self._limit = 1
        self.enabled = True  # not while sampling, when records are mapped a second time

    def write(self, name: str, key: Any, value: Any) -> None:
        if name not in self._pending:
            if name not in self._task.program.options.named_outputs:
                raise InvalidError(
                    f"The job has no output {name!r}. Declare it: "
                    f'named_outputs = {{"{name}": "text"}}.'
                )
            self._pending[name] = [], []
        if self.enabled:
            key, value = snapshot(key), snapshot(value)
            keys, values = self._pending[name]
            keys.append(key)
            values.append(value)
            if len(keys) >= self._limit:
                self._flush(name)

    def flush(self) -> None:
        for name, (keys, _) in self._pending.items():
            if keys:
                self._flush(name)

    def _flush(self, name: str) -> None:
        task = self._task
        pairs = pairs_of(*map(encode, self._pending[name]))
        self._pending[name] = [], []
        self._limit = min(rows_within(pairs, task.batch_bytes), MAX_PENDING_PAIRS)
        try:
            if name not in self._parts:
                self._parts[name] = self.enter_context(Part(task, self._part_name(name), name))
            self._parts[name].write(pairs)
        except Exception as error:
            task.host_error = error  # it is not about the record at hand, which must not be skipped
            raise
        task.counters["named_output_records"] += pairs.num_rows

    def _part_name(self, name: str) -> str:
        """Any stage may write, in any round."""
        assignment = self._task.assignment
        return f"{name}/part-{assignment.stage:03d}-{assignment.round:04d}-{assignment.task:05d}"
