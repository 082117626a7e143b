"""The shape of a job: whether its stages fit together, and how many tasks each has."""

from dfs.errors import InvalidError
from mapreduce.protocol import MAX_TASKS, JobSpec, Plan


def partition_counts(spec: JobSpec, plan: Plan) -> list[int]:
    return [plan.reducers if s.partitions is None else s.partitions for s in spec.stages]


def task_counts(spec: JobSpec, plan: Plan) -> list[int]:
    partitions = partition_counts(spec, plan)
    counts: list[int] = []
    for stage in spec.stages:
        if stage.source is None:
            counts.append(len(plan.splits))
        else:
            counts.append((partitions if stage.feed == "shuffle" else counts)[stage.source])
    return counts


def check_spec(spec: JobSpec, plan: Plan) -> None:
    """Raise `InvalidError` for a job that cannot be scheduled."""

    def require(condition: object, problem: str) -> None:
        if not condition:
            raise InvalidError(f"Job {spec.name!r} cannot run: {problem}.")

    require(spec.max_attempts >= 1, "max_attempts must be at least 1")
    require(spec.task_timeout_s > 0, "task_timeout_s must be above 0")
    require(spec.memory_bytes > 0, "its memory budget must be above 0")
    require(spec.max_skipped_records >= 0, "max_skipped_records must not be negative")
    partitions = partition_counts(spec, plan)
    require(partitions and partitions[-1] == 0, "its last stage must write the output")
    require(min(partitions) >= 0, "the number of reducers must not be negative")
    for index, stage in enumerate(spec.stages):
        problem = f"stage {stage.name!r} reads what no stage before it writes"
        require((stage.feed == "splits") == (stage.source is None), problem)
        for broadcast in stage.broadcasts:
            require(0 <= broadcast < index and partitions[broadcast] == 1, problem)
        if stage.source is not None:
            require(0 <= stage.source < index and partitions[stage.source] >= 1, problem)
            require(stage.feed == "shuffle" or partitions[stage.source] == 1, problem)
    free_from = 0
    for loop in spec.loops:
        require(free_from <= loop.first <= loop.last < len(partitions), "its loops overlap")
        require(loop.max_rounds >= 1, "a loop must have at least one round")
        require(
            spec.stages[loop.first].feed == "forward" and partitions[loop.last] == 1,
            "a loop's last stage must feed its first",
        )
        free_from = loop.last + 1
    require(
        sum(task_counts(spec, plan)) <= MAX_TASKS,
        f"it has more than {MAX_TASKS:,} tasks. Use fewer reducers or larger splits",
    )
