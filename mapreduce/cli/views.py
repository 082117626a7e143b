"""Jobs as text."""

import sys
from datetime import datetime

from dfs import terminal
from mapreduce.history import AttemptRecord, JobStatus, StageStatus, describe_position
from mapreduce.runners.handle import JobHandle
from mapreduce.tools.advice import advise, may_need_advice

SKIPS_SHOWN = 10


def stage_name(stage: StageStatus) -> str:
    return f"{stage.name} (round {stage.round + 1})" if stage.round else stage.name


def attempt_name(attempt: AttemptRecord, status: JobStatus) -> str:
    stage = next(stage for stage in status.stages if stage.stage == attempt.stage)
    round = f" (round {attempt.round + 1})" if attempt.round else ""
    return f"{stage.name}{round} task {attempt.task}"


def submitted(status: JobStatus) -> str:
    return f"{datetime.fromtimestamp(status.submitted_ms / 1000):%Y-%m-%d %H:%M:%S}"


def counter_lines(status: JobStatus) -> list[str]:
    rows = [(terminal.escape(name), f"{value:,}") for name, value in status.counters.items()]
    width = max((len(name) + len(value) for name, value in rows), default=0) + 2
    return [f"  {name}{value:>{width - len(name)}}" for name, value in rows]


def skipped_lines(handle: JobHandle, limit: int | None = None) -> list[str]:
    count = handle.status().skipped_records
    if not count:
        return []
    shown = handle.skipped[:limit]
    lines = [f"Skipped {terminal.plural(count, 'bad record')}:"]
    lines += [f" {describe_position(fault.position)}: {fault.message}" for fault in shown]
    if count > len(shown):
        more = f" `mapreduce status {handle.id}` lists more." if limit else ""
        lines.append(f"  And {count - len(shown):,} others.{more}")
    return lines


def show_traceback(text: str) -> None:
    print(terminal.escape(text.rstrip(), keep="\n\t"), file=sys.stderr)


def show_ending(handle: JobHandle) -> None:
    """On stderr: the counters of a job that succeeded, or why it did not."""
    status = handle.status()
    if status.state == "cancelled":
        terminal.warn(f"Job {status.id} was cancelled, and wrote no output.")
    elif failure := status.failure:
        if failure.fault and failure.fault.traceback:
            show_traceback(failure.fault.traceback)
        terminal.warn(f"Job {status.id} failed: {failure.message}")
        if failure.attempt_id and handle.runner.log(status.id, failure.attempt_id):
            terminal.warn(f"For what it printed, run `mapreduce logs {failure.attempt_id}`.")
        if failure.fault and (failure.fault.evidence or 'File "' in failure.fault.traceback):
            terminal.warn(f"To look at it under pdb, run `mapreduce debug {status.id}`.")
    else:
        terminal.warn(f"Job {status.id} succeeded in {status.elapsed_s:.2f} s: {status.output}")
        for line in counter_lines(status) + skipped_lines(handle, SKIPS_SHOWN):
            terminal.warn(line)
        if may_need_advice(status) and (advice := advise(handle.history())):
            terminal.warn(f"Advice: {advice}")
