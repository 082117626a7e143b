"""One line on what slowed a finished job, from its history alone. Most jobs get none."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from statistics import median

from dfs.terminal import human_size, plural
from mapreduce.history import AttemptRecord, JobHistory, JobStatus

# Below these, no remedy saves enough to be worth reading about.
MIN_RECORDS = 200_000
MIN_SHUFFLE_BYTES = 4 << 20
MIN_REMOTE_BYTES = 64 << 20
MIN_DELAY_S = 2.0


@dataclass
class _Stage:
    """The winning attempts of one stage in one round."""

    name: str
    attempts: list[AttemptRecord]
    totals: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        for attempt in self.attempts:
            self.totals.update(attempt.counters)


def may_need_advice(status: JobStatus) -> bool:
    """False spares the caller from fetching the history."""
    return status.state == "succeeded" and (
        status.elapsed_s >= MIN_DELAY_S
        or status.counters.get("reduce_input_records", 0) >= MIN_RECORDS
    )


def advise(history: JobHistory) -> str | None:
    """A hot key comes first, since it makes a straggler too."""
    status = history.status
    if not may_need_advice(status):
        return None
    winners = defaultdict(list)
    for attempt in history.attempts:
        if attempt.winner:
            winners[attempt.stage, attempt.round].append(attempt)
    names = {stage.stage: stage.name for stage in status.stages}
    stages = {at: _Stage(names[at[0]], attempts) for at, attempts in winners.items()}
    shuffles = [
        (stages[index - 1, round], readers)
        for (index, round), readers in stages.items()
        if readers.totals["reduce_input_records"] >= MIN_RECORDS and (index - 1, round) in stages
    ]
    lines = chain(
        *(_hot_key(*shuffle) for shuffle in shuffles),
        *(_straggler(stage, status.elapsed_s) for stage in stages.values()),
        *(_missing_combiner(*shuffle) for shuffle in shuffles),
        _poor_locality(list(chain(*winners.values()))),
    )
    return next(lines, None)


def _hot_key(writers: _Stage, readers: _Stage) -> Iterator[str]:
    keys = (attempt.hot_key for attempt in readers.attempts if attempt.hot_key)
    hot = max(keys, key=lambda key: key.records, default=None)
    records, reducers = readers.totals["reduce_input_records"], len(readers.attempts)
    # It matters once the key alone is well over one reducer's fair share.
    if hot and hot.records >= max(1.4 * records / reducers, MIN_RECORDS / 2):
        remedy = (
            "Spread" if writers.totals["combine_input_records"] else "Add a combiner, or spread"
        )
        yield (
            f"Key {hot.key} has {hot.records / records:.0%} of the {records:,} records of "
            f"{readers.name}, and one of {reducers:,} reducers gets them all. "
            f"{remedy} it over several keys and merge those in a second step."
        )


def _straggler(stage: _Stage, elapsed_s: float) -> Iterator[str]:
    *others, slowest = sorted(stage.attempts, key=_duration_s)
    if not others:
        return
    took_s, usual_s = _duration_s(slowest), median(map(_duration_s, others))
    delay_s = (slowest.ended_s or 0) - max(attempt.ended_s or 0 for attempt in others)
    if took_s < 3 * usual_s or delay_s < max(MIN_DELAY_S, elapsed_s / 5):
        return
    usual_bytes = median(attempt.input_bytes for attempt in others)
    if slowest.input_bytes > 2 * usual_bytes:
        cause = f"It read {human_size(slowest.input_bytes)} to their {human_size(usual_bytes)}: "
        if "reduce_input_records" in slowest.counters:
            cause += "spread the keys more evenly."
        else:
            cause += "even out the input. A compressed file is never split."
    else:
        cause = "Its input was of the usual size, so look for slow records or a busy machine."
    yield (
        f"A straggler held the job up: {stage.name} task {slowest.task} took {took_s:.1f} s on "
        f"{slowest.node}, and the others about {usual_s:.1f} s. {cause}"
    )


def _missing_combiner(writers: _Stage, readers: _Stage) -> Iterator[str]:
    records, keys = readers.totals["reduce_input_records"], readers.totals["reduce_input_groups"]
    size_bytes = writers.totals["shuffle_bytes"]
    combined = keys * len(writers.attempts)  # at most
    if (
        not writers.totals["combine_input_records"]
        and size_bytes >= MIN_SHUFFLE_BYTES
        and 0 < combined <= records / 4
        and readers.totals["reduce_output_records"] <= 2 * keys  # a join or a sort keeps them all
    ):
        yield (
            f"{writers.name.capitalize()} shuffled {records:,} records ({human_size(size_bytes)}) "
            f"for {plural(keys, 'key')}. If the reducer adds values up or picks among them, "
            f"a combiner would cut that to about {plural(combined, 'record')} or fewer."
        )


def _poor_locality(attempts: list[AttemptRecord]) -> Iterator[str]:
    stored = [attempt for attempt in attempts if attempt.locality]
    total_bytes = sum(attempt.input_bytes for attempt in stored)
    remote_bytes = sum(attempt.input_bytes for attempt in stored if attempt.locality != "node")
    if remote_bytes >= max(MIN_REMOTE_BYTES, total_bytes / 3):
        yield (
            f"Locality was poor: {remote_bytes / total_bytes:.0%} of the input "
            f"({human_size(remote_bytes)}) was read from other DataNodes. "
            "More replicas give tasks more places to run: see `dfs setrep`."
        )


def _duration_s(attempt: AttemptRecord) -> float:
    return (attempt.ended_s or attempt.started_s) - attempt.started_s
