import bz2
import codecs
import gzip
import io
import lzma
import pickle
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfs.errors import BlockMissingError, InvalidError
from mapreduce import formats
from mapreduce.formats import (
    BadRecordError,
    ByteLines,
    FormatError,
    KeyValue,
    Lines,
    Source,
    WholeFiles,
)
from mapreduce.formats.base import MAX_RECORD_BYTES
from tests.support.formats import batch_rows, every_split, pieces, read, values

BOM = codecs.BOM_UTF8
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"ab\r\ncd\r\nef", [(0, "ab"), (4, "cd"), (8, "ef")]),
        (b"a\rb\r\rc\r", [(0, "a"), (2, "b"), (4, ""), (5, "c")]),
        (BOM + b"a\na\n", [(0, "a"), (5, "a")]),
        (b"a\n" + BOM + b"a\n", [(0, "a"), (2, "\ufeffa")]),
        ("a\x0bb\x0c\x1c\x85\u2028c\n".encode(), [(0, "a\x0bb\x0c\x1c\x85\u2028c")]),
        (b"\n", [(0, "")]),
        (BOM, []),
        (b"", []),
    ],
)
def test_lines_are_the_same_at_every_split_size(data, expected):
    for split in [None, *every_split(data)]:
        assert read(Lines(), data, split) == expected


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text("aé\n\r\t", max_size=16), st.integers(1, 9))
def test_every_view_of_a_piece_agrees_with_python(text, piece):
    data = text.encode()
    whole = data.splitlines(keepends=True)
    expected = [(len(b"".join(whole[:i])), line.rstrip(b"\r\n")) for i, line in enumerate(whole)]
    decoded = [(offset, line.decode()) for offset, line in expected]
    cut = [line.partition("\t")[::2] for _, line in decoded]
    for split in every_split(data):
        assert read(ByteLines(), data, split, piece=piece) == expected
    for fmt, pairs in ((ByteLines(), expected), (Lines(), decoded), (KeyValue(), cut)):
        found = list(pieces(fmt, data, piece=piece))
        assert [pair for p in found for pair in p.pairs()] == pairs
        assert [tuple(row.values()) for row in batch_rows(fmt, data, piece=piece)] == pairs
        assert [p.position(i) for p in found for i in range(len(p))] == [o for o, _ in expected]


@pytest.mark.parametrize("separator", ["\t", ",", "::", "§"])
@pytest.mark.parametrize("last", [("d", "e"), ("d", "e{0}f")])
def test_a_line_is_cut_at_its_first_separator(separator, last):
    pairs = [("é", "b"), ("", ""), (last[0], last[1].format(separator))]
    data = "\r\n".join(map(separator.join, pairs)).encode()
    assert read(KeyValue(separator), data) == pairs
    assert batch_rows(KeyValue(separator), data) == [{"key": k, "value": v} for k, v in pairs]


def test_byte_lines_come_in_bulk_with_plain_line_ends():
    assert [p.data for p in pieces(ByteLines(), BOM + b"a\r\n\xe9\rc\r")] == [b"a\n\xe9\n", b"c\n"]


def test_a_slice_reads_little_beyond_its_end():
    file = io.BytesIO(b"0123456789\n" * 100_000)
    assert sum(map(len, Lines().read(Source(file, "in", 0, 300_000)))) == 27_273
    assert file.tell() < 310_000


def test_undecodable_text_names_file_offset_and_options():
    with pytest.raises(BadRecordError, match=r"menu.txt, byte 9: .*--encoding.*--errors"):
        read(Lines(), BOM + b"ok\ncaf\xe9\n", name="menu.txt")


def test_undecodable_lines_are_skipped_one_by_one():
    data = b"a\n\xff\nb\r\n\xfe\xfe\nc"
    for split in every_split(data):
        skipped = []
        assert read(Lines(), data, split, skipped=skipped) == [(0, "a"), (4, "b"), (10, "c")]
        assert [error.offset for error in skipped] == [2, 7]


@pytest.mark.parametrize(
    ("encoding", "errors", "expected"),
    [
        (None, "surrogateescape", ["caf\udce9", "café"]),
        (None, "replace", ["caf\ufffd", "café"]),
        ("latin-1", None, ["café", "cafÃ©"]),
    ],
)
def test_decoding_options(encoding, errors, expected):
    assert values(Lines().with_decoding(encoding, errors), b"caf\xe9\ncaf\xc3\xa9\n") == expected


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "shift_jis", "iso2022_jp"])
def test_other_encodings_are_read_once_at_every_split_size(encoding):
    data = "上a\r\n不\n".encode(encoding)  # in UTF-16, these two hold the bytes of LF and CR
    for split in every_split(data):
        assert values(Lines(encoding=encoding), data, split) == ["上a", "不"]


def test_broken_utf16_names_its_offset():
    with pytest.raises(BadRecordError, match=r"byte 6: .*--encoding"):
        read(Lines(encoding="utf-16"), "ab".encode("utf-16") + b"c")


@pytest.mark.parametrize("options", [{"encoding": "klingon"}, {"encoding": "hex"}, {"errors": "x"}])
def test_unknown_decoding_is_refused_at_once(options):
    with pytest.raises(InvalidError, match="Cannot decode"):
        Lines(**options)


def test_a_line_may_reach_the_limit_but_not_pass_it():
    longest = b"x" * MAX_RECORD_BYTES
    assert list(map(len, values(ByteLines(), longest + b"\r\nb"))) == [MAX_RECORD_BYTES, 1]
    skipped = []
    assert values(ByteLines(), b"a\n" + longest + b"x\rb", 40 << 20, skipped=skipped) == [
        b"a",
        b"b",
    ]
    [error] = skipped
    assert error.offset == 2
    assert "64 MiB" in str(error)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_all_members_of_a_compressed_file_go_to_its_first_slice(suffix):
    data = COMPRESSORS[suffix](b"a\n") + COMPRESSORS[suffix](b"b\n")
    assert formats.is_compressed("logs" + suffix.upper())
    assert read(Lines(), data, 5, name="in" + suffix) == [(0, "a"), (2, "b")]
    assert read(Lines(), b"", name="in" + suffix) == []


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_damaged_compressed_file_is_never_read_in_part(suffix):
    whole = COMPRESSORS[suffix](b"some text\n" * 100)
    for data in (whole[:-6], b"plain text, wrongly named\n", whole + b"XX" + whole[2:]):
        with pytest.raises(FormatError, match=f"in{suffix}: cannot be read as"):
            read(Lines(), data, name="in" + suffix, skipped=[])


@pytest.mark.parametrize("name", ["in.gz", "in.bz2", "in.xz", "in.zst", "in.parquet"])
def test_a_storage_failure_is_not_blamed_on_the_file(name):
    class Lost(io.BytesIO):
        def read(self, size=-1):
            raise BlockMissingError("no replica")

    fmt = formats.Parquet() if name == "in.parquet" else Lines()
    with pytest.raises(BlockMissingError):
        list(fmt.read(Source(Lost(b"x" * 100), name)))


def test_a_whole_file_is_one_record():
    assert read(WholeFiles(), BOM + b"a\r\nb", 2) == [("in", "a\r\nb")]
    assert batch_rows(WholeFiles(binary=True), gzip.compress(b"\xff"), name="in.gz") == [
        {"file": "in.gz", "contents": b"\xff"}
    ]
    with pytest.raises(BadRecordError, match=r"byte 4: .*--encoding"):
        read(WholeFiles(), BOM + b"a\xff")


def test_formats_are_named_and_picklable():
    for name in formats.INPUT_FORMATS:
        assert pickle.loads(pickle.dumps(formats.input_format(name))) == formats.input_format(name)
    with pytest.raises(InvalidError, match="Choose from text, csv"):
        formats.output_format("xml")


def test_describing_formats_loads_neither_arrow_nor_numpy():
    script = (
        "import sys; from mapreduce import examples, formats\n"
        "[make() for make in [*formats.INPUT_FORMATS.values(), *formats.OUTPUT_FORMATS.values()]]\n"
        "print({'pyarrow', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
