"""Score each word of each file by tf-idf, in three steps."""

import math
from collections.abc import Iterator, Sequence

from mapreduce import Step, context

Term = tuple[str, str]  # a document and a word
Count = tuple[str, int]  # of a word
Frequency = tuple[str, float]  # in a document


def occurrences(offset: int, line: str) -> Iterator[tuple[Term, int]]:
    document = str(context.input_file)
    for word in line.lower().split():
        yield (document, word), 1


def add(term: Term, counts: Sequence[int]) -> Iterator[tuple[Term, int]]:
    yield term, sum(counts)


def by_document(term: Term, count: int) -> Iterator[tuple[str, Count]]:
    document, word = term
    yield document, (word, count)


def term_frequencies(document: str, counts: Sequence[Count]) -> Iterator[tuple[str, Frequency]]:
    context.count("documents")
    length = sum(count for _, count in counts)
    for word, count in counts:
        yield word, (document, count / length)


def scores(word: str, frequencies: Sequence[Frequency]) -> Iterator[tuple[str, str]]:
    rarity = math.log(context.counters["documents"] / len(frequencies))
    for document, frequency in frequencies:
        yield word, f"{document}\t{frequency * rarity}"


steps = [
    Step(occurrences, add, combiner=add),
    Step(by_document, term_frequencies),
    Step(reducer=scores, needs_counters=True),
]
