"""What is measured, against whom, and the goal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Figures are seconds unless `unit` says otherwise, so less is better."""

    name: str
    title: str
    peers: tuple[str, ...] = ()  # the goal is against the fastest of these
    times_as_fast: float | None = None
    others: tuple[str, ...] = ()  # shown only for scale
    baseline: str | None = None  # another row of minidoop's
    at_most: float | None = None  # times the baseline, or seconds if there is none
    unit: str = "s"


GROUPS = {
    "jobs": [
        Row("wordcount", "Word count, 320 MB, per record", ("hadoop", "rdd"), 2.5),
        Row("index", "Inverted index, 320 MB, per record", ("hadoop", "frame"), 2.5),
        Row("sort", "Global sort, 500 MB, per record", ("hadoop",), 2),
        Row("wordcount_columns", "Word count in columns", ("frame",), 2.5),
        Row("sort_columns", "Global sort in columns", ("frame",), 2),
        Row("pagerank", "PageRank, 1 million edges, 10 rounds", ("rdd",), 2),
        Row("tiny", "Three-line job, from a program", ("hadoop", "rdd"), 2),
        Row("tiny_command", "Three-line job, as a whole command", ("hadoop",), 4),
        Row("streaming", "Streaming word count, 40 MB", ("madoop",), 3, others=("pipe",)),
    ],
    "storage": [
        Row("put", "Put 1 GiB", ("hadoop",), 1.5, others=("dd",)),
        Row("read", "Read 1 GiB on the same host", ("hadoop",), 2),
        Row("create", "Create 500 1 KiB files, one at a time", ("hadoop",), 3),
        Row("put_folder", "Put a folder of 10,000 1 KiB files", ("hadoop",), 10),
        Row("stat_bulk", "Status of 10,000 paths, in bulk", ("hadoop",), 2),
        Row("stat", "2,000 status calls, own client against WebHDFS", ("hadoop",), 3),
        Row("webhdfs_stat", "2,000 WebHDFS status calls", ("hadoop",)),
        Row("webhdfs_upload", "WebHDFS upload, 1 GiB", ("hadoop",), 1),
        Row("webhdfs_download", "WebHDFS download, 1 GiB", ("hadoop",), 1),
        Row("ls", "`ls`, as a whole command", ("hadoop",), 4),
        Row("start", "Cluster start", ("hadoop",), 4),
        Row("memory", "Idle memory, whole cluster", ("hadoop",), 2, unit="MB"),
    ],
    "interfaces": [
        Row("put_command", "Put 1 GiB, `dfs put`", baseline="put"),
        Row("put_fsspec", "Put 1 GiB, fsspec", baseline="put"),
        Row("read_command", "Read 1 GiB, `dfs cat`", baseline="read"),
        Row("read_fsspec", "Read 1 GiB, fsspec", baseline="read"),
    ],
    "recovery": [
        Row("repair", "DataNode killed, until 1 GiB is fully replicated", at_most=15),
        Row("killed", "Word count, a DataNode killed halfway", baseline="wordcount", at_most=1.4),
        Row("straggler", "Word count, one task 20x slower", baseline="wordcount", at_most=1.5),
    ],
    "growth": [
        Row("wordcount_one_core", "Word count on one core", baseline="wordcount"),
        Row("wordcount_tenfold", "Word count, 3.2 GB", baseline="wordcount", at_most=12),
        Row("index_tenfold", "Inverted index, 3.2 GB", baseline="index", at_most=12),
        Row("sort_tenfold", "Global sort, 5 GB", baseline="sort", at_most=12),
    ],
}
ROWS = {row.name: row for rows in GROUPS.values() for row in rows}

SYSTEM_NAMES = {
    "minidoop": "minidoop",
    "hadoop": "Hadoop",
    "rdd": "PySpark RDD",
    "frame": "Spark DataFrame",
    "madoop": "madoop",
    "pipe": "`sort` in a pipe",
    "dd": "three synced `dd`",
}
