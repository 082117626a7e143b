"""Count each word with Arrow kernels, so that no Python runs for a word."""

import pyarrow.compute as pc


def batch_mapper(batch):
    words = pc.utf8_split_whitespace(pc.utf8_lower(batch["line"])).flatten()
    return words.filter(pc.not_equal(words, "")), 1


aggregate = "sum"
