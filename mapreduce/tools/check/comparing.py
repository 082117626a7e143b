"""Whether two outputs are one answer: the order of pairs and the rounding of floats aside."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from mapreduce.formats.base import Pair

RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
EXACT_BITS = 36  # leaves 17 of a float's 53 for the sum to grow into

_DECIMAL = re.compile(r"(?<![\d.])(-?\d+\.\d+(?:e[-+]?\d+)?)(?![\d.])")

Shape = tuple[str, list[float]]


def agree(first: Sequence[Pair], second: Sequence[Pair], exactly: bool = False) -> bool:
    if len(first) != len(second):
        return False
    texts = [list(map(repr, pairs)) for pairs in (first, second)]
    counts = Counter(texts[0]), Counter(texts[1])
    left, right = (
        sorted(
            _shape(pair)
            for pair, text in zip(pairs, shown, strict=True)
            if counts[0][text] != counts[1][text] or "..." in text  # numpy abridges
        )
        for pairs, shown in zip((first, second), texts, strict=True)
    )
    if exactly:
        return left == right
    return len(left) == len(right) and all(map(_alike, left, right))


def without_rounding(value: Any) -> Any:
    """The value with floats so short that their sums are exact, in whatever order."""
    if type(value) is float and math.isfinite(value):
        mantissa, exponent = math.frexp(value)
        return math.ldexp(math.trunc(mantissa * 2**EXACT_BITS), exponent - EXACT_BITS)
    if type(value) is str and _DECIMAL.fullmatch(value):
        return repr(without_rounding(float(value)))
    if type(value) in (tuple, list):
        return type(value)(map(without_rounding, value))
    if type(value) is dict:
        return {key: without_rounding(item) for key, item in value.items()}
    return value


def _alike(left: Shape, right: Shape) -> bool:
    return left[0] == right[0] and all(
        math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
        for a, b in zip(left[1], right[1], strict=False)
    )


def _shape(value: Any) -> Shape:
    """What must be equal, as text, and the floats that were taken out of it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and math.isfinite(value):
        return "#", [value]
    if isinstance(value, str):  # a reducer may have formatted its floats
        pieces = _DECIMAL.split(value)
        return repr(pieces[::2]), list(map(float, pieces[1::2]))
    if isinstance(value, tuple | list):
        parts = list(map(_shape, value))
    elif isinstance(value, Mapping | Set):
        parts = sorted(map(_shape, value.items() if isinstance(value, Mapping) else value))
    elif repr(value) == object.__repr__(value) or hasattr(value, "__dataclass_fields__"):
        parts = [_shape(object.__getstate__(value))]
    else:
        return repr(value), []
    text = f"{type(value).__name__}({','.join(text for text, _ in parts)})"
    return text, [number for _, numbers in parts for number in numbers]
