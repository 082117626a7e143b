"""Count how often two words share a line, with a record for each pair. Compare with stripes."""

from itertools import permutations


def mapper(offset, line):
    for word, neighbour in permutations(line.lower().split(), 2):
        yield (word, neighbour), 1


def combiner(pair, counts):
    yield pair, sum(counts)


def reducer(pair, counts):
    yield " ".join(pair), sum(counts)
