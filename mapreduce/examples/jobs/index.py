"""Build an inverted index: for each word, the byte offset of the line of each occurrence.

Values arrive in input order, so the offsets need no sorting. Offsets count within a file: for an
index over many files, yield `context.input_file` too, as tfidf does.
"""


def mapper(offset, line):
    for word in line.lower().split():
        yield word, offset


def reducer(word, offsets):
    yield word, ",".join(map(str, offsets))
