"""Values of a job's own classes arrive as they were yielded, between real task processes."""

import enum
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from mapreduce import Job
from mapreduce.engine.columnar.columns import decode, encode


def test_classes_that_cannot_be_imported_travel_by_name(tmp_path):
    @dataclass
    class Visit:
        page: object

    class Place(NamedTuple):
        x: int

    class Slotted:
        __slots__ = ("x",)

        def __init__(self, x):
            self.x = x

        def __eq__(self, other):
            return type(other) is Slotted and other.x == self.x

    class Doubling(Visit):
        def __setstate__(self, state):
            self.page = 2 * state["page"]

    Colour = enum.Enum("Colour", "RED")

    def mapper(offset, line):
        visit = Visit(1)
        yield line, visit
        visit.page = 2
        for value in (visit, [Visit([3])], Place(4), Slotted(5), Doubling(3), Colour.RED):
            yield line, value

    def reducer(line, values):
        expected = [Visit(1), Visit(2), [Visit([3])], Place(4), Slotted(5), Doubling(6), Colour.RED]
        yield line, values == expected and type(values[3]) is Place

    (tmp_path / "in").write_text("".join(f"{number}\n" for number in range(500)))
    job = Job(mapper, reducer, reducers=2, split_bytes=1000)
    result = job.run(tmp_path / "in", tmp_path / "out", "local")
    assert [verdict for _, verdict in result.records()] == ["True"] * 500
    assert result.counters["shuffle_bytes"] < 500 * 7 * 300  # one class takes kilobytes


def test_a_time_zone_is_kept_even_if_it_is_false():
    class Greenwich(tzinfo):
        def utcoffset(self, moment):
            return timedelta(0)

        def __bool__(self):
            return False

    (moment,) = decode(encode([datetime(2020, 1, 1, tzinfo=Greenwich())]))
    assert moment.utcoffset() == timedelta(0)
