"""Reading and writing bytes in memory, the way tasks do."""

import io

from mapreduce.formats import Source
from mapreduce.formats.base import PIECE_BYTES, refuse


def pieces(fmt, data, split=None, *, name="in", piece=PIECE_BYTES, skipped=None, scan=False):
    """The pieces of all the slices of `split` bytes. Bad records go to `skipped`, if given."""
    split = split or len(data) or 1
    on_bad_record = refuse if skipped is None else skipped.append
    scans = []
    for start in range(0, len(data) or 1, split):
        place = (name, start, min(start + split, len(data)), on_bad_record, piece)
        yield from fmt.read(Source(io.BytesIO(data), *place, list(scans) if scan else None))
        if scan:
            scans.append(fmt.scan(Source(io.BytesIO(data), *place)))


def read(fmt, data, split=None, **options):
    return [pair for piece in pieces(fmt, data, split, **options) for pair in piece.pairs()]


def values(fmt, data, split=None, **options):
    return [value for _, value in read(fmt, data, split, **options)]


def batch_rows(fmt, data, split=None, **options):
    batches = (piece.batch() for piece in pieces(fmt, data, split, **options))
    return [row for batch in batches for row in batch.to_pylist()]


def every_split(data):
    return range(1, len(data) + 1)


def write(fmt, pairs, batch=1000):
    file = io.BytesIO()
    with fmt.open(file) as writer:
        for start in range(0, len(pairs), batch):
            some = pairs[start : start + batch]
            writer.write([key for key, _ in some], [value for _, value in some])
    return file.getvalue()


def write_columns(fmt, keys, values):
    file = io.BytesIO()
    with fmt.open(file) as writer:
        writer.write_columns(keys, values)
    return file.getvalue()


def read_back(fmt, data):
    return list(fmt.read_back(io.BytesIO(data), fmt.file_name("part-00000")))
