"""A fault drill: one job, run again and again on a throwaway cluster that keeps breaking.

It acts as a user can, through the public client and the processes and folders that it made.
`plan` is the drill from start to end, `faults` what can go wrong, `field` the cluster with its
running job, and `narration` the story of each recovery.
"""

from mapreduce.drill.plan import run_drill

__all__ = ["run_drill"]
