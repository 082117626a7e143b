"""Count each word with Arrow kernels, so that no Python runs for a word.

Arrow lowers İ and a final Σ differently from Python, so such words can differ from wordcount's.
"""

import pyarrow as pa
import pyarrow.compute as pc


def batch_mapper(batch: pa.RecordBatch) -> tuple[pa.Array, int]:
    words = pc.utf8_split_whitespace(pc.utf8_lower(batch["line"])).flatten()
    return words.filter(pc.not_equal(words, "")), 1


aggregate = "sum"
