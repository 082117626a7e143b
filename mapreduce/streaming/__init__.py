"""Hadoop Streaming: scripts in any language as the phases of an ordinary job.

`hadoop` and `madoop` build a `Job` out of `phases`. Those run `scripts`, and hand their lines to
the engine through the kernels in `columns`, so that no Python code runs for a single line.
"""

from mapreduce.streaming.hadoop import streaming_job
from mapreduce.streaming.madoop import madoop_job

__all__ = ["madoop_job", "streaming_job"]
