"""Run a job's tasks one after another in this process: the whole engine, and no scheduler."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from mapreduce.engine import run_task
from mapreduce.protocol import Assignment, InputFile, Partition, Slice


@dataclass
class Outcome:
    writer: object
    files: dict = field(default_factory=dict)
    counters: Counter = field(default_factory=Counter)
    results: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    reports: int = 0

    @property
    def parts(self):
        names = sorted(name for name in self.files if name.startswith("part-"))
        return [list(self.writer.read_back(BytesIO(self.files[name]), name)) for name in names]

    @property
    def pairs(self):
        return [pair for part in self.parts for pair in part]

    @property
    def skipped(self):
        return [fault for result in self.results for fault in result.skipped]


class Host:
    def __init__(self, scratch, inputs, shuffled, outcome):
        self.scratch, self.inputs, self.shuffled, self.outcome = scratch, inputs, shuffled, outcome
        self.written = []

    def open_input(self, file):
        return BytesIO(self.inputs[file.url])

    def open_partition(self, partition):
        return BytesIO(self.shuffled[partition.offset])

    @contextmanager
    def create_partition(self):
        yield (file := BytesIO())
        self.written.append(Partition("", "", len(self.shuffled), file.tell(), 0))
        self.shuffled.append(file.getvalue())

    @contextmanager
    def create_output(self, name):
        yield (file := BytesIO())
        assert name not in self.outcome.files
        self.outcome.files[name] = file.getvalue()

    def report(self, progress, position, status=None):
        assert 0 <= progress <= 1
        self.outcome.reports += 1
        if status is not None:
            self.outcome.statuses.append(status)


def run(job, inputs, split_bytes=1 << 30, **options):
    """`inputs` is text, bytes, or a dict of them by file name. Output is typed unless told."""
    named = inputs if isinstance(inputs, dict) else {"in.txt": inputs}
    data = {url: text.encode() if isinstance(text, str) else text for url, text in named.items()}
    options.setdefault("output_format", "typed")
    spec, bundle = job.compile(list(data), "out", str, **options)
    outcome = Outcome(job.program(list(data), **options).options.writer())
    files = [InputFile(url, len(data[url]), index) for index, url in enumerate(data)]
    splits = [
        [Slice(file, start, min(start + split_bytes, file.size_bytes))]
        for file in files
        for start in range(0, file.size_bytes or 1, split_bytes)
    ]
    shuffled, written, counters = [], {}, {}

    def run_stage(index):
        stage = spec.stages[index]
        if stage.feed == "splits":
            feeds = [{"slices": slices} for slices in splits]
        else:
            reads = (
                written[stage.source]
                if stage.feed == "forward"
                else zip(*written[stage.source], strict=True)
            )
            feeds = [{"reads": list(partitions)} for partitions in reads]
        shared = {
            "tasks": len(feeds),
            "partitions": 1 if stage.partitions is None else stage.partitions,
            "reducers": 1,
            "broadcasts": {at: [only for (only,) in written[at]] for at in stage.broadcasts},
            "counters": {
                name: sum(earlier[name] for earlier in counters.values())
                for name in set().union(*counters.values())
            },
        }
        written[index], totals = [], Counter()
        for task, feed in enumerate(feeds):
            with tempfile.TemporaryDirectory() as scratch:
                host = Host(Path(scratch), data, shuffled, outcome)
                assignment = Assignment("job", "attempt", index, 0, task, **shared, **feed)
                outcome.results.append(run_task(spec, bundle, assignment, host))
            written[index].append(host.written)
            totals.update(outcome.results[-1].counters)
        if not any(index in other.broadcasts for other in spec.stages):
            counters[index] = totals
            outcome.counters.update(totals)

    assert not spec.loops, "loops are the scheduler's: use the local runner"
    for index in range(len(spec.stages)):
        run_stage(index)
    return outcome


def emitting(pairs):
    """A mapper that yields the pairs in order, and its input, which has a line for each."""
    text = "".join(f"{index}\n" for index in range(len(pairs)))
    return (lambda offset, line: [pairs[int(line)]]), text
