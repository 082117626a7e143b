"""How records and bytes move through a job. As with counters, only winning attempts count."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from dfs.terminal import human_size, plural
from mapreduce.history import AttemptRecord, JobHistory
from mapreduce.protocol import HotKey

MAX_PARTITION_BARS = 64


@dataclass
class Phase:
    name: str
    stage: int
    records_in: int
    records_out: int
    note: str


@dataclass
class PartitionSize:
    number: int
    size_bytes: int
    records: int


@dataclass
class Shuffle:
    stage: int  # the one that wrote it
    partitions: int
    mean_bytes: float
    largest: PartitionSize
    shown: list[PartitionSize]  # the largest ones, by number
    hot_key: HotKey | None


class Flow:
    """A loop's rounds are added up."""

    def __init__(self, history: JobHistory) -> None:
        # The stage after a sampling one reads the same records again.
        sampling = {each.stage for each in history.status.stages if each.name.startswith("sample")}
        winners = defaultdict(list)
        for attempt in history.attempts:
            if attempt.winner and attempt.stage not in sampling:
                winners[attempt.stage].append(attempt)
        self.phases: list[Phase] = []
        self.shuffles: list[Shuffle] = []
        for stage, attempts in sorted(winners.items()):
            shuffle = None
            if "shuffle_bytes" in attempts[0].counters and attempts[0].partition_records:
                shuffle = _shuffle(attempts, readers=winners.get(stage + 1, []))
                self.shuffles.append(shuffle)
            self.phases += _phases(attempts, shuffle, is_first=not self.phases)
        self.most_records = max((max(p.records_in, p.records_out) for p in self.phases), default=0)


def _phases(
    attempts: list[AttemptRecord], shuffle: Shuffle | None, *, is_first: bool
) -> Iterator[Phase]:
    stage, total = attempts[0].stage, Counter[str]()
    for attempt in attempts:
        total.update(attempt.counters)

    def phase(name: str, counter: str, note: str) -> Phase:
        records = total[f"{counter}_input_records"], total[f"{counter}_output_records"]
        return Phase(name, stage, *records, note)

    if is_first and "map_input_records" in total:
        records, size = total["map_input_records"], sum(each.input_bytes for each in attempts)
        note = f"{human_size(size)} in {plural(len(attempts), 'split')}"
        yield Phase("Input", stage, records, records, note)
    if "reduce_input_records" in total:
        yield phase("Reducer", "reduce", f"from {plural(total['reduce_input_groups'], 'key')}")
    if "map_input_records" in total:
        each = total["map_output_records"] / max(total["map_input_records"], 1)
        yield phase("Mapper", "map", f"{round(each, 2):,g} for each record read")
    if read := total["combine_input_records"]:
        kept = 100 * total["combine_output_records"] / read
        yield phase("Combiner", "combine", f"{kept:.3g}% of its input")
    if shuffle:
        records = sum(sum(attempt.partition_records) for attempt in attempts)
        note = f"{human_size(total['shuffle_bytes'])} in {plural(shuffle.partitions, 'partition')}"
        yield Phase("Shuffle", stage, records, records, note)
    if "output_records" in total:
        records = total["output_records"]
        yield Phase("Output", stage, records, records, f"by {plural(len(attempts), 'task')}")


def _shuffle(writers: list[AttemptRecord], readers: list[AttemptRecord]) -> Shuffle:
    sizes = map(sum, zip(*(each.partition_bytes for each in writers), strict=False))
    records = map(sum, zip(*(each.partition_records for each in writers), strict=False))
    partitions = [
        PartitionSize(n, *pair) for n, pair in enumerate(zip(sizes, records, strict=True))
    ]
    by_size = sorted(partitions, key=lambda partition: -partition.size_bytes)
    hot_keys = (reader.hot_key for reader in readers if reader.hot_key)
    return Shuffle(
        stage=writers[0].stage,
        partitions=len(partitions),
        mean_bytes=sum(partition.size_bytes for partition in partitions) / len(partitions),
        largest=by_size[0],
        shown=sorted(by_size[:MAX_PARTITION_BARS], key=lambda partition: partition.number),
        hot_key=max(hot_keys, key=lambda hot: hot.records, default=None),
    )
