"""Count how often two words share a line, with a dict of neighbours for each word.

The mapper adds up in memory and yields when it holds many words, and once more at its end.
The output is that of pairs, from far fewer records.
"""

from collections import Counter, defaultdict
from itertools import permutations

MAX_WORDS = 10_000
held = defaultdict(Counter)


def mapper(offset, line):
    for word, neighbour in permutations(line.lower().split(), 2):
        held[word][neighbour] += 1
    if len(held) > MAX_WORDS:
        yield from mapper_final()


def mapper_final():
    while held:
        word, stripe = held.popitem()
        yield word, dict(stripe)


def merged(stripes):
    total = Counter()
    for stripe in stripes:
        total.update(stripe)
    return dict(total)


def combiner(word, stripes):
    yield word, merged(stripes)


def reducer(word, stripes):
    for neighbour, count in sorted(merged(stripes).items()):
        yield f"{word} {neighbour}", count
