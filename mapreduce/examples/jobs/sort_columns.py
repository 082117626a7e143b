"""Sort key-tab-value lines without making a Python object for any of them."""

import pyarrow as pa

input_format = "keyvalue"
partitioner = "ranges"


def batch_mapper(batch: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
    return batch["key"], batch["value"]
