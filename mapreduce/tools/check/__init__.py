"""Find the bugs that make a job's answer depend on how it happens to be run.

`sample` runs the job on part of its input and keeps what each step was given. `lab` runs one phase
on any part of that, `experiments` says what must agree, and `search` shrinks what does not.
"""
