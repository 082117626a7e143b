"""Sort key-tab-value lines, so that the parts joined in name order are sorted too.

The shuffle does the sorting. Sampled key ranges give each reducer an even, contiguous share.
"""

from collections.abc import Iterator

input_format = "keyvalue"
partitioner = "ranges"


def mapper(key: str, value: str) -> Iterator[tuple[str, str]]:
    yield key, value
