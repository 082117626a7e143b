"""Values of a job's own classes arrive as they were yielded, between real task processes."""

import enum
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
import pytest

from mapreduce import Job
from mapreduce.engine.columnar.columns import decode, encode, snapshot
from mapreduce.engine.columnar.keys import BadKeyError, ordinals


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


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.arange(6).reshape(2, 3).T,
        np.arange(6)[::2],
        np.arange(3, dtype=">i2"),
        np.array(True),
        np.zeros((0, 3), np.complex64),
        np.array(["tea", "milk"]),
        np.array([[1], None], object),
        np.array(["2020-01-02"], "datetime64[D]"),
        np.zeros(2, [("x", "i4")]),
    ],
    ids=repr,
)
def test_an_array_arrives_as_it_was_yielded(array):
    expected, column = array.copy(), encode([snapshot(array), snapshot([array])])
    array[...] = np.ones((), array.dtype)
    alone, (in_list,) = decode(column)
    for found in (alone, in_list):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tolist() == expected.tolist() and found.flags.writeable


def test_an_array_is_no_key():
    with pytest.raises(BadKeyError, match="ndarray"):
        ordinals(encode([snapshot(np.arange(2))]))


def test_instances_in_a_list_keep_their_links():
    first, second = Link(), Link()
    first.other, second.other = second, first
    ((first, second),) = decode(encode([snapshot([first, second])]))
    assert first.other is second and second.other is first


def test_a_dict_keeps_the_types_of_its_keys():
    names = ["red", enum.StrEnum("Colour", "RED").RED, np.str_("red")]
    found = decode(encode([snapshot({name: 1}) for name in names]))
    assert [type(name).__name__ for (name,) in found] == ["str", "Colour", "str_"]


def test_a_dict_keeps_its_keys_as_they_were_yielded():
    link = Link()
    taken = snapshot({link: 1})
    link.other = "changed"
    ((found,),) = decode(encode([taken]))
    assert found.other is None


class Link:
    other = None
