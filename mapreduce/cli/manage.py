"""Commands for jobs that have been submitted: `jobs`, `status`, `logs` and `cancel`."""

import re

import click
import msgspec

from dfs import terminal
from dfs.errors import InvalidError, NoClusterError, NotFoundError
from mapreduce.cli import options, views
from mapreduce.cli.follow import follow
from mapreduce.history import JobHistory, JobStatus, job_of
from mapreduce.runners import RUNNERS, get_runner, runner_of
from mapreduce.runners.handle import JobHandle


def find_job(job_id: str) -> JobHandle:
    return JobHandle(runner_of(job_id), job_id)


@click.command()
@click.option("-r", "--runner", type=click.Choice(list(RUNNERS)), help="Only this runner's jobs.")
@options.as_json
def jobs(runner: str | None, as_json: bool) -> None:
    """List running and recent jobs, newest first."""
    found: dict[str, JobStatus] = {}
    for name in [runner] if runner else RUNNERS:
        try:
            found |= {job.id: job for job in get_runner(name).jobs()}
        except NoClusterError as error:
            if runner:
                raise
            terminal.warn(f"The cluster's jobs are not listed. {error}")
    listed = sorted(found.values(), key=lambda job: -job.submitted_ms)
    if as_json:
        terminal.say_json(listed)
        return
    rows = [
        (job.id, job.name, job.state, views.submitted(job), f"{job.elapsed_s:.1f} s", job.output)
        for job in listed
    ]
    terminal.say_table([("ID", "NAME", "STATE", "SUBMITTED", "TIME", "OUTPUT"), *rows], right=[4])


@click.command(short_help="Show where a job stands, or why it failed.")
@click.argument("job_id", metavar="ID")
@click.option("--attempts", is_flag=True, help="List every attempt too.")
@click.option("--wait", is_flag=True, help="Follow the job to its end, and fail if it does.")
@options.as_json
def status(job_id: str, attempts: bool, wait: bool, as_json: bool) -> int:
    """Show a job's stages, counters and skipped records, or why it failed."""
    handle = find_job(job_id)
    if wait:
        if attempts:
            raise click.UsageError("Give either --wait or --attempts.")
        return follow(handle, as_json, owned=False)
    job = handle.status()
    if as_json and attempts:
        history = handle.history()
        details = {"attempts": history.attempts, "skipped": history.skipped}
        terminal.say_json(msgspec.structs.asdict(history.status) | details)
    elif as_json:
        terminal.say_json(job)
    else:
        _say_status(job)
        for line in views.counter_lines(job) + views.skipped_lines(handle):
            terminal.say(line)
        if attempts:
            _say_attempts(handle.history())
    return 0


@click.command()
@click.argument("id", metavar="ID")
def logs(id: str) -> None:
    """Show what a job's attempts printed, and why any failed. ID names a job or one attempt."""
    one_attempt = re.fullmatch(r".+-\d+-\d+", id)
    handle = find_job(job_of(id) if one_attempt else id)
    history = handle.history()
    chosen = [attempt for attempt in history.attempts if attempt.id == id or not one_attempt]
    if one_attempt and not chosen:
        raise NotFoundError(f"There is no attempt {id}. See `mapreduce status {handle.id}`.")
    for attempt in chosen:
        try:
            parts = [handle.runner.log(handle.id, attempt.id)]
        except ConnectionError as error:  # one dead node must not hide the other logs
            parts = [f"(The log cannot be read: {error})"]
        if attempt.state == "failed":
            parts.append((attempt.fault and attempt.fault.traceback) or attempt.message)
        if any(parts):
            task = views.attempt_name(attempt, history.status)
            terminal.say(f"==> {attempt.id}: {task} on {attempt.node}, {attempt.state} <==")
        for part in filter(None, parts):
            print(terminal.escape(part.removesuffix("\n"), keep="\n\t"))


@click.command()
@click.argument("job_id", metavar="ID")
def cancel(job_id: str) -> None:
    """Stop a job. It writes no output."""
    state = find_job(job_id).cancel()
    if state != "cancelled":
        raise InvalidError(f"Job {job_id} has already {state}, so there is nothing to cancel.")
    terminal.warn(f"Job {job_id} was cancelled.")


def _say_status(job: JobStatus) -> None:
    terminal.say(f"Job {job.id} ({job.name}): {job.state} after {job.elapsed_s:.1f} s")
    terminal.say(f"Submitted {views.submitted(job)}, output {job.output}")
    rows = [("STAGE", "TASKS", "RUNNING", "DONE", "TIME")]
    for stage in job.stages:
        time = "" if stage.started_s is None else _span(stage.started_s, stage.ended_s, job)
        tasks, done = f"{stage.done}/{stage.tasks}", f"{stage.progress:.0%}"
        rows.append((views.stage_name(stage), tasks, str(stage.running), done, time))
    terminal.say_table(rows, right=[1, 2, 3, 4])
    if job.failure:
        if job.failure.fault and job.failure.fault.traceback:
            print(terminal.escape(job.failure.fault.traceback.rstrip(), keep="\n\t"))
        terminal.say(job.failure.message)


def _say_attempts(history: JobHistory) -> None:
    rows = [("ATTEMPT", "TASK", "NODE", "LOCALITY", "STATE", "TIME", "NOTE")]
    for attempt in history.attempts:
        rows.append(
            (
                attempt.id,
                views.attempt_name(attempt, history.status) + " (backup)" * attempt.backup,
                attempt.node,
                attempt.locality or "-",
                attempt.state,
                _span(attempt.started_s, attempt.ended_s, history.status),
                attempt.message or attempt.status or "",
            )
        )
    terminal.say_table(rows, right=[5])


def _span(started_s: float, ended_s: float | None, job: JobStatus) -> str:
    return f"{(job.elapsed_s if ended_s is None else ended_s) - started_s:.2f} s"
