"""Shrink the input of an experiment that failed, by delta debugging."""

import time
from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")
Evidence = TypeVar("Evidence")


def shrink(
    items: list[Item],
    evidence: Evidence,
    test: Callable[[list[Item]], Evidence | None],
    deadline: float,
) -> tuple[list[Item], Evidence]:
    """Items of which none can be left out, or the fewest that were found by the deadline.

    Evidence is kept, not made again, since a random fault may not repeat.
    """
    size = len(items) // 2
    while size:
        start, before = 0, len(items)
        while start < len(items) > size:
            if time.monotonic() > deadline:
                return items, evidence
            rest = items[:start] + items[start + size :]
            if found := test(rest):
                items, evidence = rest, found
            else:
                start += size
        if size > 1 or len(items) == before:
            size = min(size // 2, len(items) // 2)
        elif len(items) == 1:
            break
    return items, evidence
