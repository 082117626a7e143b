"""Real task processes keep within their budget."""

import sys
from pathlib import Path

import pytest

from mapreduce import Job, context

BUDGET_BYTES = 32 << 20
LINES, PAIRS_PER_LINE, VALUE_BYTES = 340, 500, 2000


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def peak_bytes():
    """Without the pages of shared libraries, which a fork maps in again as it uses them."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak, shared = (int(status[name].split()[0]) << 10 for name in ("VmHWM", "RssFile"))
    return peak - shared


def measuring(phase):
    def setup():
        context.count(f"{phase} growth", -peak_bytes())

    def final():
        context.count(f"{phase} growth", peak_bytes())

    return {f"{phase}_setup": setup, f"{phase}_final": final}


def total_length(key, values):
    yield key, sum(map(len, values))


@pytest.mark.parametrize(
    ("keys", "combiner"),
    [(5003, None), (1, None), (5003, lambda key, values: [(key, "".join(values))])],
    ids=["many keys", "one key", "combined"],
)
def test_a_shuffle_of_ten_times_the_budget(keys, combiner, tmp_path):
    def mapper(offset, line):
        for number in range(int(line), int(line) + PAIRS_PER_LINE):
            yield number * 7919 % keys, f"{number:{VALUE_BYTES}}"

    (tmp_path / "in").write_text("".join(f"{n * PAIRS_PER_LINE}\n" for n in range(LINES)))
    hooks = measuring("mapper") | measuring("reducer")
    job = Job(mapper, total_length, combiner=combiner, reducers=1, **hooks)
    result = job.run(tmp_path / "in", tmp_path / "out", "local", memory_bytes=BUDGET_BYTES)
    lengths = [int(length) for _, length in result.records()]
    assert (len(lengths), sum(lengths)) == (keys, LINES * PAIRS_PER_LINE * VALUE_BYTES)
    counters = result.counters
    assert counters["shuffle_bytes"] > 10 * BUDGET_BYTES
    assert 0 < counters["mapper growth"] < BUDGET_BYTES
    assert 0 < counters["reducer growth"] < BUDGET_BYTES
