import gzip
import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfs.errors import InvalidError
from mapreduce.formats import FormatError, TextOutput
from mapreduce.formats.compression import CODECS
from tests.support.formats import read_back, write, write_columns


@pytest.mark.parametrize(
    ("pair", "line"),
    [
        (("café", 2), "café\t2\n".encode()),
        ((1.0, True), b"1.0\tTrue\n"),
        ((b"caf\xe9", "caf\udce9"), b"caf\xe9\tcaf\xe9\n"),
        ((("a\tb", 1), [1, "x\n"]), b"('a\\tb', 1)\t[1, 'x\\n']\n"),
        ((None, "whole\tline"), b"whole\tline\n"),
        (("solo", None), b"solo\n"),
        (("back\\slash", "a\tb"), b"back\\slash\ta\tb\n"),
    ],
)
def test_a_record_is_one_line(pair, line):
    assert write(TextOutput(), [pair]) == line
    assert write(TextOutput(), [pair, (None, None)]) == line + b"\n"


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["skipped\n", "é", "", "b"])[1:],
        pa.array(["a", "b", "c"], pa.large_string()),
        pa.array(["", "", ""]),
        pa.array([b"\xff", b"", b"b"]),
        pa.array([-(2**63), 0, 7]),
        pa.array([1.0, 1e22, float("nan")]),
        pa.array([True, False, True]),
        pa.array(["a", None, "c"]),
        pa.array([{"n": 1}] * 3),
        pa.nulls(3),
    ],
    ids=lambda column: str(column.type),
)
def test_columns_give_the_same_bytes_as_lists(column):
    other = pa.array(["x", "y", "z"])
    for keys, values in ((column, other), (other, column), (column, column)):
        pairs = list(zip(keys.to_pylist(), values.to_pylist(), strict=True))
        assert write_columns(TextOutput(), keys, values) == write(TextOutput(), pairs)


@pytest.mark.parametrize("pair", [("a\tb", "c"), ("a\n", "c"), ("a", "b\nc"), (b"a", b"b\rc")])
def test_a_record_that_would_become_another_is_refused(pair):
    with pytest.raises(FormatError, match="escape=True"):
        write(TextOutput(), [pair])
    with pytest.raises(FormatError, match="escape=True"):
        write_columns(TextOutput(), pa.array([pair[0]]), pa.array([pair[1]]))


def test_a_key_may_not_run_into_a_longer_separator():
    assert write(TextOutput("::"), [("a:b", "c")]) == b"a:b::c\n"
    with pytest.raises(FormatError, match="separator"):
        write(TextOutput("::"), [("a:", "c")])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(*[st.text("tn\\\t\n\r", max_size=4)] * 2), max_size=3))
def test_escaped_text_reads_back_exactly(pairs):
    fmt = TextOutput(escape=True)
    assert read_back(fmt, write(fmt, pairs)) == pairs


@pytest.mark.parametrize("compression", CODECS)
def test_compressed_parts_read_back(compression):
    fmt = TextOutput(compression=compression)
    assert fmt.file_name("part-00000") == "part-00000" + CODECS[compression].suffix
    for pairs in ([], [("a", "1"), ("b", "2")]):
        assert read_back(fmt, write(fmt, pairs)) == pairs


def test_compressed_bytes_do_not_depend_on_time_or_batches():
    rng = random.Random(1)
    pairs = [(rng.random(), "x" * 500) for _ in range(5000)]
    data = write(TextOutput(compression="gzip"), pairs, batch=7)
    assert data == write(TextOutput(compression="gzip"), pairs, batch=5000)
    assert data[4:8] == bytes(4)  # gzip's timestamp
    assert gzip.decompress(data) == write(TextOutput(), pairs)


def test_unknown_compression_is_refused_at_once():
    with pytest.raises(InvalidError, match="gzip, bzip2, xz, zstd"):
        TextOutput(compression="rar")
