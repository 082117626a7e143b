"""`mapreduce debug`."""

import click

from dfs.errors import InvalidError
from mapreduce.cli.manage import find_job
from mapreduce.tools import command


@click.command(short_help="Replay a job's failure under pdb.")
@click.argument("job_id", metavar="ID")
@click.option("--step", is_flag=True, help="Stop at the function's first line, not at the error.")
def debug(job_id: str, step: bool) -> None:
    """Replay the record or key group on which a job failed, here, under pdb.

    This runs the job's code, as it was submitted, on this machine. Nothing is written.
    """
    command.hash_as_workers_do()
    handle = find_job(job_id)
    history = handle.history()
    failure = history.status.failure
    if not failure:
        raise InvalidError(f"Job {job_id} has not failed. Its state is: {history.status.state}.")
    fault = failure.fault
    if not fault or not (fault.evidence or 'File "' in fault.traceback):
        raise InvalidError(
            f"Job {job_id} did not fail by an exception in its Python code, so pdb has nothing to "
            f"show. {failure.message}"
        )
    from mapreduce.tools.debug import debug
    from mapreduce.tools.rehearsal import Rehearsal

    command.show_fault(fault)
    with Rehearsal(*handle.runner.submission(job_id)) as rehearsal:
        debug(rehearsal, history, step)
