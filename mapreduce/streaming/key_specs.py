"""Options in the manner of `sort`, such as `-k1,1 -k2,2nr`, that choose parts of a key."""

import re
from dataclasses import dataclass

from dfs.errors import InvalidError

_NUMBER = r"(\d{1,9})"
_KEY = re.compile(rf"-k{_NUMBER}(?:\.{_NUMBER})?([nr]*)(?:,{_NUMBER}(?:\.{_NUMBER})?([nr]*))?")
_FLAGS = ("-n", "-r", "-nr", "-rn")


@dataclass(frozen=True)
class KeySpec:
    """Positions count from 1. A last field of 0 is the key's end; a last byte of 0, the field's."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    last_byte: int = 0
    numeric: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class KeyFields:
    specs: tuple[KeySpec, ...]
    separator: bytes = b"\t"


def parse_specs(options: str, setting: str) -> tuple[KeySpec, ...]:
    """`-n` and `-r` on their own apply to each `-k` that has neither, or else to the whole key."""
    words = re.sub(r"-k\s+", "-k", options).split()
    shared_flags = "".join(word for word in words if word in _FLAGS)
    keys = [word for word in words if word not in _FLAGS] or (["-k1"] if words else [])
    return tuple(_parse(word, shared_flags, setting) for word in keys)


def _parse(word: str, shared_flags: str, setting: str) -> KeySpec:
    if found := _KEY.fullmatch(word):
        first_field, first_byte, first_flags, last_field, last_byte, last_flags = found.groups("")
        flags = first_flags + last_flags or shared_flags
        start = int(first_field), int(first_byte or 1)
        if min(start) > 0:
            end = int(last_field or 0), int(last_byte or 0)
            return KeySpec(*start, *end, "n" in flags, "r" in flags)
    raise InvalidError(
        f"{setting} cannot hold {word!r}. It takes -n, -r and -kFIELD[.BYTE][,FIELD[.BYTE]][n][r], "
        "counting from 1, as in '-k1,1 -k2,2nr'."
    )
