"""Cutting long lists into messages that fit the limits."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from dfs import paths
from dfs.wire import MAX_MESSAGE_BYTES, PAGE_ENTRIES

T = TypeVar("T")


def batches(
    items: Iterable[T],
    size: Callable[[T], int] = lambda _: 0,
    max_size: int = MAX_MESSAGE_BYTES // 2,
) -> Iterator[list[T]]:
    """Up to a page of items at a time. An item larger than `max_size` comes alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        item_size = size(item)
        if batch and (len(batch) == PAGE_ENTRIES or total + item_size > max_size):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += item_size
    if batch:
        yield batch


def json_bytes(item: object) -> int:
    return len(msgspec.json.encode(item))


def path_batches(many: Iterable[str]) -> Iterator[list[str]]:
    # JSON spends at most four bytes on a character that a path may hold.
    return batches(map(paths.normalize, many), lambda path: 4 * len(path))
