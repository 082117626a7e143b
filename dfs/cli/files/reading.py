"""`cat`, `text`, `head`, `tail` and `checksum`. Nothing in a file is escaped."""

import bz2
import gzip
import lzma
import posixpath
import shutil
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import click
import google_crc32c

from dfs import terminal
from dfs.cli.failures import carrying_on, report
from dfs.cli.files.arguments import F, each_argument, each_match, json_option, paths_argument
from dfs.client import FileReader
from dfs.errors import DfsError, InvalidError, IsDirectoryError
from dfs.replica import CHUNK_BYTES
from dfs.settings import parse_size
from dfs.transfer.store import Pieces

DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}


@click.command()
@paths_argument()
def cat(texts: tuple[str, ...]) -> None:
    """Write files to stdout."""
    for _, pieces in _contents(texts):
        with carrying_on():
            sys.stdout.buffer.writelines(pieces)


@click.command()
@paths_argument()
def text(texts: tuple[str, ...]) -> None:
    """Write files to stdout, and decompress those named .gz, .bz2 or .xz."""
    for client, status in each_match(texts):
        decompress = DECOMPRESSORS.get(posixpath.splitext(status.path)[1][1:], lambda file: file)
        with carrying_on(), client.open(status.path) as file:
            try:
                shutil.copyfileobj(decompress(file), sys.stdout.buffer)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                if isinstance(error, DfsError) or getattr(error, "errno", None):
                    raise
                raise InvalidError(f"{status.path}: cannot decompress it: {error}") from None


def _amount_options(command: F) -> F:
    lines = click.option("-n", "--lines", type=click.IntRange(0), help="This many lines instead.")
    size = click.option(
        "-c", "--bytes", "size_bytes", type=parse_size, default="1K", metavar="SIZE",
        help="This many bytes.",
    )  # fmt: skip
    return size(lines(command))


@click.command()
@_amount_options
@paths_argument()
def head(texts: tuple[str, ...], size_bytes: int, lines: int | None) -> None:
    """Write the first kilobyte of a file to stdout."""
    for client, status in each_match(texts):
        with carrying_on(), client.open(status.path) as file:
            end = size_bytes if lines is None else _end_of_first(file, lines)
            sys.stdout.buffer.writelines(file.pieces(0, end))


@click.command()
@_amount_options
@paths_argument()
def tail(texts: tuple[str, ...], size_bytes: int, lines: int | None) -> None:
    """Write the last kilobyte of a file to stdout."""
    for client, status in each_match(texts):
        with carrying_on(), client.open(status.path) as file:
            start = max(file.size - size_bytes, 0) if lines is None else _start_of_last(file, lines)
            sys.stdout.buffer.writelines(file.pieces(start))


@click.command()
@json_option
@paths_argument()
def checksum(texts: tuple[str, ...], as_json: bool) -> None:
    """Print the CRC32C of a file's bytes, which its block size does not affect."""
    rows = []
    for path, pieces in _contents(texts):
        with carrying_on():
            value = 0
            for piece in pieces:
                value = google_crc32c.extend(value, piece)
            rows.append({"path": path, "algorithm": "COMPOSITE-CRC32C", "checksum": f"{value:08x}"})
            if not as_json:
                print(*map(terminal.escape, rows[-1].values()), sep="\t")
    if as_json:
        terminal.say_json(rows)


def _contents(texts: tuple[str, ...]) -> Iterator[tuple[str, Pieces]]:
    for client, found in each_argument(texts):
        for folder in (status for status in found if status.is_directory):
            report(IsDirectoryError(f"{folder.path}: Is a directory"))
        files = (status.path for status in found if not status.is_directory)
        yield from ((status.path, pieces) for status, pieces in client.read_many(files))


def _end_of_first(file: FileReader, lines: int) -> int:
    while piece := file.read1():
        if piece.count(b"\n") >= lines:
            return file.tell() - len(piece.split(b"\n", lines)[-1])
        lines -= piece.count(b"\n")
    return file.size


def _start_of_last(file: FileReader, lines: int) -> int:
    if lines == 0:
        return file.size
    for end in range(file.size - 1, 0, -CHUNK_BYTES):  # a final newline starts no line
        start = max(end - CHUNK_BYTES, 0)
        piece = b"".join(file.pieces(start, end))
        if piece.count(b"\n") >= lines:
            return start + len(piece.rsplit(b"\n", lines)[0]) + 1
        lines -= piece.count(b"\n")
    return 0
