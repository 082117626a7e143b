"""Unchanging values that no Arrow type gives back exactly, and the plain ones that stand for them.

Pickling them one at a time would cost several times as much.
"""

import pickle
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from mapreduce.engine.columnar.classes import dumps


class Form(NamedTuple):
    plain: Callable[[Any], Any]
    rebuild: Callable[[Any], Any]


FORMS: dict[type, Form] = {
    Decimal: Form(str, Decimal),
    timedelta: Form(attrgetter("days", "seconds", "microseconds"), lambda parts: timedelta(*parts)),
    np.float64: Form(float, np.float64),
    np.float32: Form(float, np.float32),
    np.int64: Form(int, np.int64),
    np.int32: Form(int, np.int32),
}
FORMS_BY_NAME = {kind.__name__: form for kind, form in FORMS.items()}


def split_zones(moments: Sequence[datetime]) -> tuple[list[datetime], list[bytes]]:
    """The times on the clock, and their zones as pickles."""
    zones = list(map(attrgetter("tzinfo"), moments))
    # By identity, since zones that are equal may differ in name.
    distinct = dict(zip(map(id, zones), zones, strict=True))
    pickles = {identity: dumps(zone) for identity, zone in distinct.items()}
    return _in_zones(moments, repeat(None)), list(map(pickles.__getitem__, map(id, zones)))


def join_zones(clock_times: Sequence[datetime], pickles: Sequence[bytes]) -> list[datetime]:
    return _in_zones(clock_times, map(cache(pickle.loads), pickles))


def _in_zones(moments: Sequence[datetime], zones: Any) -> list[datetime]:
    """What `replace(tzinfo=...)` does, without its slow keyword argument."""
    return list(map(datetime.combine, moments, map(datetime.time, moments), zones))
