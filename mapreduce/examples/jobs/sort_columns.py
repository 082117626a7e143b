"""Sort key-tab-value lines without making a Python object for any of them."""

input_format = "keyvalue"
partitioner = "ranges"


def batch_mapper(batch):
    return batch["key"], batch["value"]
