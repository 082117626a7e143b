"""Find the most frequent words: count them, then gather each task's best in one reducer."""

import heapq
from collections.abc import Iterator, Sequence

from mapreduce import Step, context

Entry = tuple[int, str]

params = {"n": 10}


def words(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in line.lower().split():
        yield word, 1


def add(word: str, counts: Sequence[int]) -> Iterator[tuple[str, int]]:
    yield word, sum(counts)


def candidate(word: str, count: int) -> Iterator[tuple[str, Entry]]:
    yield "all", (-count, word)  # the smallest is the most frequent; ties go by the alphabet


def best(key: str, candidates: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    for entry in heapq.nsmallest(context.params["n"], candidates):
        yield key, entry


def winners(key: str, candidates: Sequence[Entry]) -> Iterator[tuple[str, int]]:
    for _, (negated_count, word) in best(key, candidates):
        yield word, -negated_count


steps = [
    Step(words, add, combiner=add),
    Step(candidate, winners, combiner=best, reducers=1),
]
