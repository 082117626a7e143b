"""Count how often two words share a line, with a dict of neighbours for each word.

The mapper adds up in memory and yields when it holds many words, and once more at its end.
The output is that of pairs, from far fewer records.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

Stripe = dict[str, int]

MAX_WORDS = 10_000
held: defaultdict[str, Counter[str]] = defaultdict(Counter)


def mapper(offset: int, line: str) -> Iterator[tuple[str, Stripe]]:
    for word, neighbour in permutations(line.lower().split(), 2):
        held[word][neighbour] += 1
    if len(held) > MAX_WORDS:
        yield from mapper_final()


def mapper_final() -> Iterator[tuple[str, Stripe]]:
    while held:
        word, stripe = held.popitem()
        yield word, dict(stripe)


def merged(stripes: Sequence[Stripe]) -> Stripe:
    total: Counter[str] = Counter()
    for stripe in stripes:
        total.update(stripe)
    return dict(total)


def combiner(word: str, stripes: Sequence[Stripe]) -> Iterator[tuple[str, Stripe]]:
    yield word, merged(stripes)


def reducer(word: str, stripes: Sequence[Stripe]) -> Iterator[tuple[str, int]]:
    for neighbour, count in sorted(merged(stripes).items()):
        yield f"{word} {neighbour}", count
