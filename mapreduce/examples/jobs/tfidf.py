"""Score each word of each file by tf-idf, in three steps."""

import math

from mapreduce import Step, context


def occurrences(offset, line):
    for word in line.lower().split():
        yield (context.input_file, word), 1


def add(key, counts):
    yield key, sum(counts)


def by_document(key, count):
    document, word = key
    yield document, (word, count)


def term_frequencies(document, counts):
    context.count("documents")
    length = sum(count for _, count in counts)
    for word, count in counts:
        yield word, (document, count / length)


def scores(word, frequencies):
    rarity = math.log(context.counters["documents"] / len(frequencies))
    for document, frequency in frequencies:
        yield word, f"{document}\t{frequency * rarity}"


steps = [
    Step(occurrences, add, combiner=add),
    Step(by_document, term_frequencies),
    Step(reducer=scores, needs_counters=True),
]
