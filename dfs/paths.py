"""Paths in the namespace. They are checked here and never become paths on a disk."""

import re

from dfs.errors import InvalidError

MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 4096
MAX_DEPTH = 128

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def split(path: str) -> list[str]:
    """The names along a path, which is taken from the root with or without its first slash."""
    names = [name for name in path.split("/") if name]
    try:
        sizes = [len(name.encode()) for name in names]
    except UnicodeEncodeError:
        raise _refuse(path, "a name must be valid UTF-8") from None
    if sum(sizes) + len(names) > MAX_PATH_BYTES:
        raise _refuse(path, f"a path may have at most {MAX_PATH_BYTES:,} bytes")
    if len(names) > MAX_DEPTH:
        raise _refuse(path, f"a path may have at most {MAX_DEPTH} levels")
    if max(sizes, default=0) > MAX_NAME_BYTES:
        raise _refuse(path, f"a name may have at most {MAX_NAME_BYTES} bytes")
    if "." in names or ".." in names:
        raise _refuse(path, "`.` and `..` are not allowed; give the path from the root")
    if _CONTROL.search(path):
        raise _refuse(path, "a name may not hold control characters")
    return names


def join(names: list[str]) -> str:
    return "/" + "/".join(names)


def normalize(path: str) -> str:
    return join(split(path))


def child(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def _refuse(path: str, rule: str) -> InvalidError:
    shown = path if len(path) <= 80 else f"{path[:60]}...{path[-17:]}"
    return InvalidError(f"{shown!r}: {rule}.")
