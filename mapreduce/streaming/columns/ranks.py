"""Sorting by key fields. A rank is bytes that sort as a `-k` option says its field should."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.api.phases import Indices
from mapreduce.engine.columnar import keys
from mapreduce.engine.columnar.kernels import differs_from_previous, sort_codes, sort_rows
from mapreduce.streaming.columns.lines import Fields, joined
from mapreduce.streaming.key_specs import KeyFields, KeySpec

MISSING, NEGATIVE, NOT_NEGATIVE = b"\0", b"\1", b"\2"
# The number that a field starts with, less the zeros that do not change its value.
NUMBER = r"^(?P<sign>-?)0*(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*[1-9]))?"


def ranks(key_column: pa.Array, by: KeyFields) -> list[pa.Array]:
    fields = Fields(joined(key_column, b"\n"), by.separator)
    return [_rank(fields, spec) for spec in by.specs]


def _rank(fields: Fields, spec: KeySpec) -> pa.Array:
    starts, ends = fields.span(spec)
    texts = fields.column(starts, ends)
    rank = _number_ranks(texts) if spec.numeric else keys.ordinals(texts, closed=True)
    if (missing := starts == fields.ends).any():
        rank = pc.if_else(missing, MISSING, rank)
    # Inverted bytes sort in reverse only if no rank is the prefix of another.
    return keys.reversed_order(keys.join(rank, b"\0")) if spec.reverse else rank


def _number_ranks(texts: pa.Array) -> pa.Array:
    """Exact at any length: by sign, then by the count of whole digits, then by the digits."""
    encoded = texts.dictionary_encode()
    sign, whole, fraction = pc.extract_regex(encoded.dictionary, NUMBER).flatten()
    lengths = pa.py_buffer(pc.binary_length(whole).to_numpy().astype(">u4"))
    counts = pa.Array.from_buffers(pa.binary(4), len(whole), [None, lengths]).cast(pa.binary())
    sizes = keys.join(counts, whole, fraction, b"\0")
    negative = pc.and_(pc.equal(sign, b"-"), pc.not_equal(keys.join(whole, fraction), b""))
    signed = pc.if_else(
        negative, keys.join(NEGATIVE, keys.reversed_order(sizes)), keys.join(NOT_NEGATIVE, sizes)
    )
    return signed.take(encoded.indices)


def sort_by(criteria: Sequence[pa.Array]) -> Indices:
    """Sort by the first column, and by each later one only those rows that are still tied."""
    order, latest = sort_rows(criteria[0]).copy(), criteria[0]
    opens_run = np.zeros(len(order), np.bool_)
    for column in criteria[1:]:
        if not differs_from_previous(column)[1:].any():
            continue
        opens_run |= differs_from_previous(latest.take(order))
        latest = column
        runs = np.cumsum(opens_run, dtype=np.int32)
        unsettled = np.zeros(runs[-1] + 1, np.bool_)
        unsettled[runs[differs_from_previous(column.take(order)) & ~opens_run]] = True
        if len(places := np.flatnonzero(unsettled[runs])):
            rows = order[places]
            by_column = sort_rows(column.take(rows))
            order[places] = rows[by_column[sort_codes(runs[places][by_column])]]
    return order
