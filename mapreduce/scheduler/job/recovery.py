"""Who is to blame for each kind of failure, and what runs again.

A task's own failures count towards `max_attempts`. What a node did to it counts towards a separate
and higher limit, and a partition that cannot be read counts against the task that wrote it.
"""

from typing import assert_never

from msgspec.structs import replace

from mapreduce.history import JobFailure, describe_position
from mapreduce.protocol import Crashed, Fault, Faulted, FetchFailed, Interrupted, Outcome, Succeeded
from mapreduce.scheduler.job.scheduled import ScheduledJob
from mapreduce.scheduler.job.tasks import Attempt, Task
from mapreduce.scheduler.nodes import STRIKES_TO_SHUN

MAX_RERUNS = 10
MAX_FAILED_FETCHES = 3


def finish(job: ScheduledJob, attempt: Attempt, outcome: Outcome) -> None:
    match outcome:
        case Succeeded() if len(outcome.partitions) == attempt.task.run.partitions:
            job.succeed(attempt, outcome)
        case Succeeded():
            message = f"It wrote {len(outcome.partitions)} partitions, not the number it was given."
            finish(job, attempt, Crashed(message))
        case Faulted(fault):
            job.close(attempt, "failed", fault.message)
            attempt.record.position = fault.position
            attempt.record.fault = replace(fault, evidence=b"")
            _blame_task(job, attempt, fault)
        case Crashed(message, position):
            job.close(attempt, "failed", message)
            if describe_position(position):
                attempt.record.position = position
            _blame_task(job, attempt)
        case Interrupted(message):
            job.close(attempt, "lost", message)
            attempt.task.failed_on.append(attempt.node.id)
            _count_rerun(job, attempt.task, f"on {attempt.node.id}, {message}")
            job.want(attempt.task)
        case FetchFailed():
            _fetch_failed(job, attempt, outcome)
        case _:
            assert_never(outcome)


def kill_hung(job: ScheduledJob) -> None:
    timeout_s = job.spec.task_timeout_s
    for attempt in list(job.running.values()):
        if job.clock.observed - attempt.heard_at > timeout_s and attempt.record.state == "running":
            message = (
                f"It made no progress for {timeout_s:g} s. "
                "If one record can take that long, raise the task timeout."
            )
            job.kill(attempt, message, "failed")
            _blame_task(job, attempt)


def lose_node(job: ScheduledJob, node_id: str, attempts: list[Attempt]) -> None:
    """`attempts` are those of this job that were running there."""
    message = f"Node {node_id} was lost."
    for attempt in attempts:
        job.close(attempt, "lost", message)
    for attempt in attempts:
        _count_rerun(job, attempt.task, message)
    held = list(job.held[node_id])
    if attempts or held:
        _lose_partitions(job, held, message)


def lose_output(job: ScheduledJob, names: set[str]) -> None:
    """Write these files again. What later stages made of their tasks' results goes as well."""
    message = "Every node that stored its output was lost."
    job.committing = False
    for run in job.lineage.runs:
        if tasks := [task for task in run.tasks if not names.isdisjoint(task.output_names)]:
            for later in job.lineage.discard_after(run):
                job.discard(later.tasks, message)
            job.discard(tasks, message)
            for task in tasks:
                _count_rerun(job, task, message)
            break
    if job.active:
        job.replan()


def _blame_task(job: ScheduledJob, attempt: Attempt, fault: Fault | None = None) -> None:
    task, record = attempt.task, attempt.record
    task.failures += 1
    task.failed_on.append(attempt.node.id)
    if task.failures < job.spec.max_attempts and (fault is None or fault.retry):
        job.want(task)
        return
    times = f" {task.failures} times" if task.failures > 1 else ""
    # What no retry can cure may be this node's own, such as its Python or a package that it lacks.
    node = f" on {record.node}" if fault and not fault.retry and len(job.nodes.by_id) > 1 else ""
    where = describe_position(record.position)
    message = f"{task.name} failed{times}{node}{where}: {record.message}"
    job.end("failed", JobFailure(message, fault, record.id, record.stage))


def _fetch_failed(job: ScheduledJob, attempt: Attempt, failure: FetchFailed) -> None:
    reader, source_id = attempt.task, failure.partition.node
    message = f"A partition on {source_id} was {failure.reason}. {failure.message}".rstrip()
    job.close(attempt, "lost", message)
    writer = job.attempts.get(failure.partition.attempt_id)
    if writer is None:
        _count_rerun(job, reader, message)
    elif writer.task.holder is not writer:
        pass  # already being recomputed
    elif failure.reason != "unreachable":
        job.nodes.strike(source_id, job.clock.now)
        job.forget_partitions(writer.task)
        _count_rerun(job, writer.task, message)
        job.want(writer.task)
    elif writer.node.suspect or reader.unreachable.count(source_id) + 1 >= MAX_FAILED_FETCHES:
        # The reader has tried from other nodes, so the fault lies with the source.
        reader.unreachable.clear()
        reader.failed_on.clear()
        job.nodes.strike(source_id, job.clock.now, STRIKES_TO_SHUN)
        _lose_partitions(job, list(job.held[source_id]), message)
    else:
        reader.unreachable.append(source_id)
        reader.failed_on.append(attempt.node.id)
    job.want(reader)


def _lose_partitions(job: ScheduledJob, tasks: list[Task], message: str) -> None:
    for task in tasks:
        job.forget_partitions(task)
        _count_rerun(job, task, message)
    if job.active:
        job.replan()


def _count_rerun(job: ScheduledJob, task: Task, cause: str) -> None:
    task.reruns += 1
    if task.reruns > MAX_RERUNS and job.active:
        message = (
            f"{task.name} was lost {task.reruns} times through no fault of its own. "
            f"The last time: {cause}"
        )
        job.end("failed", JobFailure(message, stage=task.run.stage_index))
