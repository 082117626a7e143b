"""The task engine. It runs job code, so only task processes import it.

Pairs flow through a task in batches of Arrow columns: `columnar` says how Python objects are held
in them, `phases` runs job code on them, `shuffle` moves and sorts them, and `pipeline` joins it up.
"""

from mapreduce.engine.run import run_task
from mapreduce.engine.warming import warm_up

__all__ = ["run_task", "warm_up"]
