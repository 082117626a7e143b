import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce.formats import BadRecordError, Csv, CsvOutput, FormatError, Lines, Source
from mapreduce.formats.base import MAX_RECORD_BYTES
from tests.support.formats import batch_rows, every_split, read, read_back, values, write

NO_HEADER = Csv(header=False)
CLEAN = [{"id": "1", "note": "x"}, {"id": "2", "note": "y"}]


def test_a_quoted_newline_stays_in_its_record_wherever_slices_end():
    data = b'1,"x\ny"\n2,z\n'
    for split in every_split(data):
        assert len(read(Lines(), data, split)) == 3
        assert read(NO_HEADER, data, split) == [(0, ["1", "x\ny"]), (8, ["2", "z"])]


def test_a_stray_quote_is_an_ordinary_character():
    data = b'size,note\n5" disk,"a\n6"" disk,b"\n7",c\n'
    expected = [{"size": '5" disk', "note": 'a\n6" disk,b'}, {"size": '7"', "note": "c"}]
    for split in every_split(data):
        assert values(Csv(), data, split, scan=True) == expected


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('a ,""\n\r', max_size=14), st.integers(1, 20), st.booleans(), st.booleans())
def test_any_text_reads_as_the_csv_module_reads_it_whole(text, piece, scan, spaces):
    fmt, data, bad = Csv(header=False, skip_spaces=spaces), text.encode(), []
    whole = read(fmt, data, skipped=bad)
    try:
        expected = list(
            csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=spaces)
        )
    except csv.Error:
        assert bad
    else:
        assert not bad
        assert [row for _, row in whole if "".join(row).strip()] == [
            row for row in expected if "".join(row).strip()
        ]
    for split in every_split(data):
        skipped = []
        assert read(fmt, data, split, piece=piece, scan=scan, skipped=skipped) == whole
        assert list(map(str, skipped)) == list(map(str, bad))


def test_with_scans_a_late_slice_does_not_read_what_precedes_it():
    class Counting(io.BytesIO):
        read_bytes = 0

        def read(self, size=-1):
            self.read_bytes += size
            return super().read(size)

    data = b"a,b\n" + b'1,"x\ny"\n' * 20_000
    start = len(data) - 14
    scans = [Csv().scan(Source(io.BytesIO(data), "in", 0, start))]
    file = Counting(data)
    assert sum(map(len, Csv().read(Source(file, "in", start, len(data), scans=scans)))) == 1
    assert file.read_bytes < 10_000


@pytest.mark.parametrize(
    ("fmt", "data"),
    [
        (Csv(), b'\xef\xbb\xbf"id","note"\r\n1,x\r\n2,y'),
        (Csv(), b"\n,\n id,note \r1,x\r\r  \r,\r2,y\r\r"),
        (Csv(), b"id,note,,\n1,x,,\n2,y,,\n"),
        (Csv(skip_spaces=True), b'id, note\n1, "x"\n2, y\n'),
        (Csv(";"), b"id;note\n1;x\n2;y\n"),
        (Csv("\t", encoding="utf-16"), "id\tnote\r\n1\tx\r\n2\ty\r\n".encode("utf-16")),
        (Csv(skip_rows=2), b"Notes\n\nid,note\n1,x\n2,y\n"),
        (Csv(columns=["id", "note"]), b"A,A\n1,x\n2,y\n"),
        (Csv(columns=["id", "note"], header=False), b"1,x\n2,y\n"),
    ],
)
def test_files_as_people_save_them(fmt, data):
    for split in every_split(data):
        assert values(fmt, data, split) == CLEAN
    assert batch_rows(fmt, data) == CLEAN
    assert values(fmt, gzip.compress(data), name="in.gz", piece=4) == CLEAN


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"id;note\n1;x\n", r"Csv\(';'\)"),
        (b"id, note\n1, x\n", "skip_spaces=True"),
        (b"id,id\n1,x\n", "'id' twice"),
        (b"Notes\nid,note\n1,x\n", "byte 6: expected 1 fields.*skip_rows"),
        (b"id,note\n1\n", "byte 8: expected 2 fields"),
        (b"id,note\n1,x\nid,note\n", "byte 12: this row repeats the header"),
        (b'id,note\n1,"x\n2,y\n', "byte 8: a quoted field opens"),
        (b'id,note\n1,"x\n2,"y"\n', "byte 8: text follows a closing quote"),
        (b"id,note\n1,caf\xe9\n", "byte 13: .*--encoding"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(data, message):
    for split in (None, 1):
        with pytest.raises(FormatError, match=message):
            read(Csv(), data, split)


def test_types_convert_fields_and_bad_rows_are_skipped_one_by_one():
    fmt, skipped = Csv(types={"n": int}), []
    assert values(fmt, b"k,n\na,1\nb,two\nc\nd,\n", skipped=skipped) == [
        {"k": "a", "n": 1},
        {"k": "d", "n": None},
    ]
    assert [error.offset for error in skipped] == [8, 14]
    assert "'two' in column 'n'" in str(skipped[0])
    with pytest.raises(FormatError, match="no column 'n'"):
        read(fmt, b"k,m\na,1\n")


def test_quotes_can_mean_nothing():
    assert values(Csv("\t", header=False, quoted=False), b'"a\tb\n"\tc\n') == [
        ['"a', "b"],
        ['"', "c"],
    ]


def test_an_open_quote_cannot_swallow_more_than_the_record_limit():
    data = b'a\n"' + (b"x" * 1023 + b"\n") * (MAX_RECORD_BYTES // 1024 + 8)
    with pytest.raises(BadRecordError, match=r"byte 2: .*64 MiB"):
        list(Csv().read(Source(io.BytesIO(data), "in", 0, 10)))


@pytest.mark.parametrize(
    ("fmt", "pair", "expected"),
    [
        (CsvOutput(), ("a", 1.0), b"key,value\na,1.0\n"),
        (CsvOutput(), (("a", 2), {"n": b"\xff"}), b"key_1,key_2,n\na,2,\xff\n"),
        (CsvOutput(), (None, {"x": "1,5", "y": None}), b'x,y\n"1,5",\n'),
        (CsvOutput("\t", header=False), (None, ["a\tb", "c\r"]), b'"a\tb"\t"c\r"\n'),
        (CsvOutput(columns=["word", "count"]), ("a", 1), b"word,count\na,1\n"),
    ],
)
def test_records_become_rows(fmt, pair, expected):
    assert write(fmt, [pair]) == expected


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(*[st.text('a,"\n\r\t ', max_size=3)] * 2), max_size=4))
def test_any_text_survives_csv_output(pairs):
    pairs = [*pairs, ("key", "value"), ("", "")]
    assert read_back(CsvOutput(), write(CsvOutput(), pairs)) == pairs


@pytest.mark.parametrize(
    "pairs",
    [
        [("a", {"x": 1}), ("b", {"y": 1})],
        [("a", {"x": 1}), ("b", {"x": 1, "y": 1})],
        [("a", (1, 2)), ("b", "xy")],
        [(None, (1, 2)), ("b", (1, 2))],
        [("a", 1), ("b", (1, 2))],
    ],
)
def test_rows_of_another_shape_are_refused(pairs):
    with pytest.raises(FormatError, match="differ in shape"):
        write(CsvOutput(), pairs)
