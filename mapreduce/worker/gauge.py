"""How far an attempt has come, kept in a small file so that it outlives a crash of the attempt."""

import os
import struct
import zlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mapreduce.protocol import Position

MAX_STATUS_CHARACTERS = 500
_HEADER = struct.Struct("<II")  # length and checksum: a reader may meet a half-written reading


class Reading(Struct, array_like=True):
    number: int = 0  # rises with every sign of life
    progress: float = 0.0
    position: Position = Position()
    status: str | None = None


class Gauge:
    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._reading = Reading()

    def show(self, progress: float, position: Position, status: str | None) -> None:
        self._reading.progress = progress
        self._reading.position = position
        if status is not None:
            self._reading.status = status[:MAX_STATUS_CHARACTERS]
        self.beat()

    def beat(self) -> None:
        self._reading.number += 1
        data = encode(self._reading)
        os.pwrite(self._descriptor, _HEADER.pack(len(data), zlib.crc32(data)) + data, 0)


def read_gauge(path: Path) -> Reading | None:
    try:
        data = path.read_bytes()
        size_bytes, checksum = _HEADER.unpack_from(data)
    except (OSError, struct.error):
        return None
    data = data[_HEADER.size : _HEADER.size + size_bytes]
    return msgspec.msgpack.decode(data, type=Reading) if zlib.crc32(data) == checksum else None


def encode(message: Struct) -> bytes:
    """MessagePack of something that quotes job code, whose text may hold lone surrogates."""
    try:
        return msgspec.msgpack.encode(message)
    except UnicodeEncodeError:
        return msgspec.msgpack.encode(_escaped(msgspec.to_builtins(message, builtin_types=[bytes])))


def _escaped(value: Any) -> Any:
    match value:
        case str():
            return value.encode(errors="backslashreplace").decode()
        case dict():
            return {_escaped(key): _escaped(item) for key, item in value.items()}
        case list() | tuple():
            return [_escaped(item) for item in value]
    return value
