"""Sort key-tab-value lines, so that the parts joined in name order are sorted too.

The shuffle does the sorting. Sampled key ranges give each reducer an even, contiguous share.
"""

input_format = "keyvalue"
partitioner = "ranges"


def mapper(key, value):
    yield key, value
