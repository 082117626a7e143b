"""JSON Lines, Parquet, the typed format and a user's own."""

import datetime
import io
import json
import math
import struct
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapreduce.formats import (
    BadRecordError,
    CustomInput,
    CustomOutput,
    FormatError,
    JsonLines,
    JsonLinesOutput,
    Parquet,
    ParquetOutput,
    Typed,
    TypedOutput,
)
from mapreduce.formats.parquet import writer as parquet_writer
from tests.support.formats import (
    batch_rows,
    every_split,
    pieces,
    read,
    read_back,
    values,
    write,
    write_columns,
)


def test_json_lines_are_read_once_at_every_split_size():
    data = '\ufeff{"a": "x\u2028y"}\r\n\r\n  \n{"b": 123456789012345678901234567890}'.encode()
    for split in every_split(data):
        assert values(JsonLines(), data, split) == [
            {"a": "x\u2028y"},
            {"b": 123456789012345678901234567890},
        ]


def test_bad_json_is_named_or_skipped():
    data = b'1\n{"a":\n[NaN]\n2 3\n' + b"[" * 100_000
    with pytest.raises(BadRecordError, match=r"in, byte 2: .* is not JSON"):
        read(JsonLines(), data)
    skipped = []
    one, [nan] = values(JsonLines(), data, skipped=skipped)
    assert one == 1
    assert math.isnan(nan)
    assert [error.offset for error in skipped] == [2, 14, 18]


def test_a_json_batch_has_every_field_of_every_row():
    assert batch_rows(JsonLines(), b'{"a": 1}\n{"b": "x"}\n') == [
        {"a": 1, "b": None},
        {"a": None, "b": "x"},
    ]
    with pytest.raises(FormatError, match="'a' do not fit one Arrow column"):
        batch_rows(JsonLines(), b'{"a": 1}\n{"a": "x"}\n')


def test_json_output_is_plain_json_and_reads_back():
    pairs = [(("a\tb", 1), "x\ny"), (None, {"n": 0.1}), ("null", None)]
    data = write(JsonLinesOutput(), pairs)
    assert list(map(json.loads, data.splitlines())) == [
        {"key": ["a\tb", 1], "value": "x\ny"},
        {"n": 0.1},
        {"key": "null", "value": None},
    ]
    assert read_back(JsonLinesOutput(), data) == pairs
    assert write(JsonLinesOutput(), [("a", np.int64(1))]) == b'{"key":"a","value":1}\n'


@pytest.mark.parametrize("value", [math.nan, [math.inf], object(), {(1, 2): 3}, "\udce9"])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(FormatError, match="typed"):
        write(JsonLinesOutput(), [("a", value)])


def parquet_file():
    file = io.BytesIO()
    pq.write_table(pa.table({"n": range(10), "s": list("abcdefghij")}), file, row_group_size=3)
    return file.getvalue()


def test_each_row_group_is_read_once():
    data = parquet_file()
    expected = [(n, {"n": n, "s": s}) for n, s in enumerate("abcdefghij")]
    for split in (1, 7, 100, 333, None):
        assert read(Parquet(), data, split, piece=100) == expected
    assert batch_rows(Parquet(["n"]), data) == [{"n": n} for n in range(10)]


def test_bad_parquet_input_is_explained():
    data = parquet_file()
    for damaged in (b"a,b\n1,2\n", data[:-5], data[:4] + b"\xff" * 30 + data[34:]):
        with pytest.raises(FormatError, match="in: cannot be read as Parquet"):
            read(Parquet(), damaged)
    with pytest.raises(FormatError, match="no column 'm'"):
        read(Parquet(["m"]), data)


def test_parquet_bytes_do_not_depend_on_how_records_arrive(monkeypatch):
    monkeypatch.setattr(parquet_writer, "GROUP_ROWS", 4)
    fmt = ParquetOutput(compression="zstd")
    pairs = [(f"k{n}", {"n": n, "half": n / 2}) for n in range(10)]
    data = write(fmt, pairs, batch=3)
    keys = pa.array([key for key, _ in pairs], pa.large_string())
    assert data == write(fmt, pairs)
    assert data == write_columns(fmt, keys, pa.array([value for _, value in pairs]))
    assert pq.ParquetFile(io.BytesIO(data)).num_row_groups == 3
    assert read_back(fmt, data) == [(None, {"key": key, **value}) for key, value in pairs]


def test_a_parquet_column_never_loses_a_fraction(monkeypatch):
    monkeypatch.setattr(parquet_writer, "GROUP_ROWS", 2)
    pairs = [("a", 1), ("b", 2), ("c", 2.5)]
    with pytest.raises(FormatError, match="types="):
        write(ParquetOutput(), pairs, batch=1)
    fmt = ParquetOutput(types={"value": "float64"})
    assert read_back(fmt, write(fmt, pairs, batch=1)) == pairs
    assert read_back(fmt, write(fmt, [])) == []


def test_typed_records_keep_their_types():
    pairs = [
        (("a", (1, None)), [1, 1.0, True, "1", b"\n\r\x1b1", (1,), {2}, 2**80]),
        (b"k", {(1, 2): -0.0, "c": Counter("aab"), "d": Decimal("1.10")}),
        (None, (datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), "\ud800", math.inf)),
    ]
    data = b"".join(write(TypedOutput(), [pair]) for pair in pairs)  # parts may be concatenated
    for split in every_split(data):
        assert repr(read(Typed(), data, split)) == repr(pairs)


def test_typed_blocks_split_and_repeat():
    text = "x" * 100
    pairs = [(n, (text, text)) for n in range(2000)]
    data = write(TypedOutput(), pairs)
    assert data == write(
        TypedOutput(), [(n, (text, "x".join([text[1:], ""]))) for n in range(2000)], 7
    )
    assert len(list(pieces(Typed(), data, 50_000))) > 4
    assert read(Typed(), data, 50_000) == pairs


def test_typed_input_loads_classes_only_from_trusted_files():
    @dataclass
    class Point:
        x: int

    cycle = []
    cycle.append(cycle)
    data = write(TypedOutput(), [("a", 1), ("b", Point(1)), ("c", cycle), ("d", 2)])
    with pytest.raises(FormatError, match="trusted=True"):
        read(Typed(), data)
    one, point, loop, two = values(Typed(trusted=True), data)
    assert (one, point, two) == (1, Point(1), 2)
    assert loop[0] is loop


def test_damaged_typed_data_is_refused():
    data = write(TypedOutput(), [("key", "value")])
    for damaged in (data[:-4], data.replace(b"value", b"valve"), b"key\tvalue\n"):
        with pytest.raises(FormatError, match="damaged, or not typed data"):
            read(Typed(), damaged)


def points(file):
    while record := file.read(4):
        yield struct.unpack(">HH", record)


def test_a_users_format_is_read_once_at_every_split_size():
    pairs = [(n, n * n) for n in range(5)]
    output = CustomOutput(lambda x, y: struct.pack(">HH", x, y), reader=points)
    data = write(output, pairs)
    fmt = CustomInput(points, split=lambda file, offset: offset + -offset % 4)
    for split in every_split(data):
        assert read(fmt, data, split, piece=5) == read(CustomInput(points), data, split) == pairs
    assert next(pieces(fmt, data)).position(3) == 12
    assert read_back(output, data) == pairs


def test_a_split_rule_may_not_look_backwards():
    with pytest.raises(FormatError, match="split rule gave 0 for offset 2"):
        read(CustomInput(points, split=lambda file, offset: 0), bytes(8), 2)


def test_a_users_writer_has_a_header_and_a_footer():
    fmt = CustomOutput(lambda key, value: f"{key}={value};", header="<", footer=">")
    assert write(fmt, [("a", 1), ("b", 2)]) == b"<a=1;b=2;>"
    with pytest.raises(FormatError, match="Give CustomOutput a reader"):
        read_back(fmt, b"<>")
