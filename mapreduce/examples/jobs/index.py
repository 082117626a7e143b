"""Build an inverted index: for each word, the byte offset of the line of each occurrence.

Values arrive in input order, so the offsets need no sorting. Offsets count within a file: for an
index over many files, yield `context.input_file` too, as tfidf does.
"""

from collections.abc import Iterator, Sequence

needs_order = True  # tells `mapreduce check` that the reducer relies on input order on purpose


def mapper(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in line.lower().split():
        yield word, offset


def reducer(word: str, offsets: Sequence[int]) -> Iterator[tuple[str, str]]:
    yield word, ",".join(map(str, offsets))
