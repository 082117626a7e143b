"""A lossless format for passing records from one job to the next.

A file is a series of blocks: a tag, a CRC-32, a run of pickled pairs, and a byte that says whether
they are all of built-in types. Line ends within a block are escaped and one follows it, so the file
splits, compresses and concatenates just as text does.
"""

import io
import pickle
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NoReturn

from mapreduce.formats.base import (
    MAX_RECORD_BYTES,
    FormatError,
    InputFormat,
    ListPiece,
    OutputFormat,
    Pair,
    Piece,
    Source,
    Writer,
    read_pairs,
)
from mapreduce.formats.splitting import line_chunks

TAG = b"minidoop-typed-1 "
CRC_BYTES = 4
BLOCK_BYTES = 64 << 10
PROTOCOL = 5
BUILTINS_ONLY, ANY_TYPES = b"b", b"a"
ESCAPES = ((b"\x1b", b"\x1b0"), (b"\n", b"\x1b1"), (b"\r", b"\x1b2"))

# Loading a pickle may call whatever it names. These only build data.
PLAIN_TYPES = {
    "builtins": {"bytearray", "complex", "dict", "float", "int", "list", "range", "set", "str"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
}


@dataclass(frozen=True, kw_only=True)
class Typed(InputFormat):
    """The pairs that `TypedOutput` wrote. Objects of other than plain types need `trusted`."""

    trusted: bool = False

    def pieces(self, source: Source) -> Iterator[Piece]:
        for chunk in line_chunks(source, strip_bom=False):
            pairs: list[Pair] = []
            positions: list[int] = []
            for offset, line in zip(chunk.offsets, chunk.raw.splitlines(), strict=True):
                pairs += self._load(line, f"{source.name}, byte {offset}")
                positions += [offset] * (len(pairs) - len(positions))
            yield ListPiece([key for key, _ in pairs], [value for _, value in pairs], positions)

    def _load(self, line: bytes, place: str) -> Iterator[Pair]:
        block = line.removeprefix(TAG)
        for plain, escaped in reversed(ESCAPES):
            block = block.replace(escaped, plain)
        pickles = block[CRC_BYTES:]
        if not line.startswith(TAG) or block[:CRC_BYTES] != _crc(pickles):
            raise FormatError(
                f"{place}: this is damaged, or not typed data. "
                'Give the output of a job with output_format = "typed".'
            )
        stream = io.BufferedReader(io.BytesIO(pickles[:-1]), 512)
        unpickler = pickle.Unpickler if self.trusted else _PlainUnpickler
        # Pickles of built-in types have no memo, so they can share an unpickler, which is faster.
        shared = unpickler(stream) if pickles.endswith(BUILTINS_ONLY) else None
        try:
            while stream.peek(1):
                yield (shared or unpickler(stream)).load()
        except (pickle.UnpicklingError, ImportError, AttributeError) as error:
            raise FormatError(f"{place}: cannot load a record: {error}") from None


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str, /) -> Any:
        if name not in PLAIN_TYPES.get(module, ()):
            raise pickle.UnpicklingError(
                f"it needs {module}.{name}, and loading that can run code. "
                "If you trust the file, use Typed(trusted=True)."
            )
        return super().find_class(module, name)


@dataclass(frozen=True)
class TypedOutput(OutputFormat):
    """Keys and values of any picklable type, exactly."""

    def writer(self, file: BinaryIO) -> Writer:
        return TypedWriter(file)

    def read_back(self, file: BinaryIO, name: str) -> Iterator[Pair]:
        return read_pairs(Typed(trusted=True), file, name)


class _BuiltinPickler(pickle.Pickler):
    """Keeps no memo, so its bytes do not depend on which equal objects happen to be the same."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, PROTOCOL)
        self.fast = True

    def reducer_override(self, item: Any, /) -> NoReturn:
        raise ValueError("not a built-in type")


class TypedWriter(Writer):
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.block = io.BytesIO()
        self.contents = BUILTINS_ONLY

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        dump, tell = _BuiltinPickler(self.block).dump, self.block.tell
        size = tell()
        for pair in zip(keys, values, strict=True):
            try:
                dump(pair)
            except (ValueError, RecursionError):  # another type, or a cycle
                self._cut_to(size)
                self.contents = ANY_TYPES
                self.block.write(_pickle_anything(pair))
                dump = _BuiltinPickler(self.block).dump
            if (size := tell()) >= BLOCK_BYTES:
                self.finish()
                size = 0

    def finish(self) -> None:
        if not (pickles := self.block.getvalue()):
            return
        pickles, self.contents = pickles + self.contents, BUILTINS_ONLY
        block = _crc(pickles) + pickles
        for plain, escaped in ESCAPES:
            block = block.replace(plain, escaped)
        if len(TAG) + len(block) > MAX_RECORD_BYTES:
            raise FormatError(
                f"A record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB. "
                "Yield it as several records."
            )
        self.file.write(TAG + block + b"\n")
        self._cut_to(0)

    def _cut_to(self, size: int) -> None:
        self.block.seek(size)
        self.block.truncate()


def _pickle_anything(pair: Pair) -> bytes:
    import cloudpickle  # carries a class that only the job file defines

    try:
        return bytes(cloudpickle.dumps(pair, PROTOCOL))
    except (TypeError, pickle.PicklingError) as error:
        raise FormatError(
            f"The record with key {pair[0]!r:.80} cannot be pickled ({error}). Yield plain data."
        ) from None


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CRC_BYTES)
