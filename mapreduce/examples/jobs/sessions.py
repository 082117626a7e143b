"""Cut each visitor's hits into sessions at 30 idle minutes, from gzipped logs.

The shuffle puts a visitor's hits in time order, so the reducer never holds them all.
"""

from collections.abc import Iterator, Sequence

from mapreduce import context

IDLE_SECONDS = 30 * 60


def mapper(offset: int, line: str) -> Iterator[tuple[tuple[str, int], int]]:
    try:
        stamp, visitor, _page = line.split()
        time = int(stamp)
    except ValueError:
        context.count("bad_lines")
    else:
        yield (visitor, time), time


def group_key(key: tuple[str, int]) -> str:
    return key[0]


def reducer(visitor: str, times: Sequence[int]) -> Iterator[tuple[str, str]]:
    first = last = hits = 0
    for time in times:
        if hits and time - last >= IDLE_SECONDS:
            yield visitor, f"{first}\t{last}\t{hits}"
            hits = 0
        if not hits:
            first = time
        last, hits = time, hits + 1
    yield visitor, f"{first}\t{last}\t{hits}"
