"""What the engine asks of an input format and of an output format.

A format is a small picklable description. Clients build jobs without pyarrow or numpy, so this
package imports them only inside the functions that run in a task.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self

from mapreduce.formats.compression import (
    DamagedError,
    compressing,
    decompressing,
    is_compressed,
    suffix_of,
)

if TYPE_CHECKING:
    import pyarrow as pa

Pair = tuple[Any, Any]

PIECE_BYTES = 256 << 10
MAX_RECORD_BYTES = 64 << 20
END_OF_FILE = 1 << 62  # a slice's end when the length is not known in advance


class FormatError(ValueError):
    """A file cannot be read, or a record cannot be written. Another attempt would fail too."""


class BadRecordError(FormatError):
    """One record cannot be read, though those after it may be."""

    def __init__(self, name: str, offset: int, problem: str) -> None:
        super().__init__(name, offset, problem)
        self.name, self.offset, self.problem = name, offset, problem

    def __str__(self) -> str:
        return f"{self.name}, byte {self.offset}: {self.problem}"


def refuse(error: BadRecordError) -> None:
    raise error from None


@dataclass(frozen=True)
class Source:
    """The records of one file that start in `[start, end)`."""

    file: BinaryIO  # the whole file, seekable
    name: str
    start: int = 0
    end: int = END_OF_FILE
    # Called once for each bad record. If it returns, the record is skipped.
    on_bad_record: Callable[[BadRecordError], None] = refuse
    piece_bytes: int = PIECE_BYTES
    # What `InputFormat.scan` returned for each slice of this file before `start`, in file order.
    # Without them, a format that needs a scan reads the file from its beginning.
    scans: Sequence[Any] | None = None

    def reject(self, offset: int, problem: str) -> None:
        self.on_bad_record(BadRecordError(self.name, offset, problem))


class Piece(ABC):
    """Consecutive records of one file, at least one, as pairs or as columns."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def keys(self) -> Sequence[Any]: ...

    @abstractmethod
    def values(self) -> Sequence[Any]: ...

    @abstractmethod
    def batch(self) -> "pa.RecordBatch":
        """The records as named columns, for a batch mapper."""

    @abstractmethod
    def position(self, index: int) -> int:
        """The byte at which a record starts; in a compressed file, once decompressed."""

    def pairs(self) -> Iterator[Pair]:
        return zip(self.keys(), self.values(), strict=True)


@dataclass(frozen=True)
class ListPiece(Piece):
    """Records that are Python objects already."""

    key_list: Sequence[Any]
    value_list: Sequence[Any]
    positions: Sequence[int]
    column_names: tuple[str, str] = ("key", "value")

    def __len__(self) -> int:
        return len(self.value_list)

    def keys(self) -> Sequence[Any]:
        return self.key_list

    def values(self) -> Sequence[Any]:
        return self.value_list

    def batch(self) -> "pa.RecordBatch":
        from mapreduce.formats.columns import batch_of

        return batch_of(self.column_names, (self.key_list, self.value_list))

    def position(self, index: int) -> int:
        return self.positions[index]


class InputFormat(ABC):
    """Turns slices of files into records. Every record belongs to exactly one slice."""

    @property
    def splittable(self) -> bool:
        """Whether several tasks can share a file."""
        return True

    def can_split(self, name: str) -> bool:
        return self.splittable and not is_compressed(name)

    @property
    def needs_scan(self) -> bool:
        """Whether a slice's first record depends on all that precedes it. See `Source.scans`."""
        return False

    def scan(self, source: Source) -> Any:
        """A small picklable summary of a slice, for the readers of later slices."""
        return None

    def with_decoding(self, encoding: str | None, errors: str | None) -> Self:
        """This format under `--encoding` and `--errors`. None keeps the present choice."""
        return self

    def read(self, source: Source) -> Iterator[Piece]:
        """The slice's records. A file that cannot be split belongs to its first slice."""
        if not self.can_split(source.name):
            if source.start > 0:
                return
            source.file.seek(0)
            source = replace(source, end=END_OF_FILE)
        if not is_compressed(source.name):
            yield from self.pieces(source)
            return
        try:
            with decompressing(source.file, source.name) as file:
                yield from self.pieces(replace(source, file=file))
        except DamagedError as error:
            raise FormatError(f"{source.name}: {error}") from None

    @abstractmethod
    def pieces(self, source: Source) -> Iterator[Piece]:
        """What a format implements. A decompressed file is at its start and cannot seek."""


class Writer(ABC):
    """Writes the records of one output file."""

    @abstractmethod
    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None: ...

    def write_columns(self, keys: "pa.Array", values: "pa.Array") -> None:
        """The same as `write` on the columns' `to_pylist()`, and often much faster."""
        self.write(keys.to_pylist(), values.to_pylist())

    def finish(self) -> None:  # noqa: B027 (most formats have no footer)
        """Write whatever follows the last record."""


@dataclass(frozen=True, kw_only=True)
class OutputFormat(ABC):
    """Turns records into files. Equal records give equal bytes, however they were batched."""

    compression: str | None = None

    writes_empty_parts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        suffix_of(self.compression)

    @property
    def file_compression(self) -> str | None:
        """What is applied to the file as a whole."""
        return self.compression

    def file_name(self, part: str) -> str:
        """The name of the file that holds a part such as `part-00000`."""
        return part + suffix_of(self.file_compression)

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Writer]:
        """Write one part. `file` needs only a `write` method, and is left open."""
        with compressing(file, self.file_compression) as stream:
            writer = self.writer(stream)
            yield writer
            writer.finish()

    @abstractmethod
    def writer(self, file: BinaryIO) -> Writer: ...

    @abstractmethod
    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        """The records of a part that this format wrote."""


def read_pairs(input_format: InputFormat, file: BinaryIO, name: str) -> Iterator[Pair]:
    """Every record of one file."""
    for piece in input_format.read(Source(file, name)):
        yield from piece.pairs()
