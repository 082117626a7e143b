"""The task engine. It runs job code, so only task processes import it.

Pairs flow through a task in batches of Arrow columns: `pipeline` joins the phases, `columns` and
`keys` say how Python objects are held, and `collect` is the loop that gathers them.
"""

from mapreduce.engine.run import run_task
from mapreduce.engine.warming import warm_up

__all__ = ["run_task", "warm_up"]
