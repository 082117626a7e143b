"""The scheduler that the NameNode and the local runner both drive.

`inputs` lists a job's files and `splits` divides them. `core.Scheduler` then takes `events` and
answers with actions, without a clock, a thread or I/O of its own.
"""
