"""Runs attempts, each in a process of its own, for the local runner and for DataNodes.

The owner's side is `Worker`, which imports neither Arrow nor job code. `helper` is the warm
process that it starts, and `attempt` and `host` run in each fork of that process.
"""

from mapreduce.worker.orders import AttemptFiles, Order
from mapreduce.worker.worker import Worker

__all__ = ["AttemptFiles", "Order", "Worker"]
