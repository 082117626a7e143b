"""`-reducer aggregate`: each key starts with the name of what to do with its values."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import groupby

from mapreduce.formats import FormatError

Values = Sequence[bytes]


def java_double(number: float) -> bytes:
    """As Java prints it: `2.0`, `1.0E7`."""
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN").encode()
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number).encode()
    digits, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}".encode()


def _histogram(values: Values) -> bytes:
    """Of how often each value occurs: how many, least, median, most, mean and deviation."""
    occurrences: Counter[bytes] = Counter()
    for value, times in Counter(values).items():
        item, tab, weight = value.rpartition(b"\t")
        occurrences[item if tab else value] += times * (int(weight) if tab else 1)
    counts = sorted(occurrences.values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(sum((count - mean) ** 2 for count in counts) / len(counts))
    figures = len(counts), counts[0], counts[len(counts) // 2], counts[-1]
    return b"%d\t%d\t%d\t%d\t%b\t%b" % (*figures, java_double(mean), java_double(deviation))


# These give the same result however the values are first combined.
COMBINABLE: dict[bytes, Callable[[Values], bytes]] = {
    b"LongValueSum": lambda values: b"%d" % sum(map(int, values)),
    b"LongValueMax": lambda values: b"%d" % max(map(int, values)),
    b"LongValueMin": lambda values: b"%d" % min(map(int, values)),
    b"StringValueMax": max,
    b"StringValueMin": min,
}
AGGREGATORS = COMBINABLE | {
    b"DoubleValueSum": lambda values: java_double(sum(map(float, values))),
    b"UniqValueCount": lambda values: b"%d" % sum(1 for _ in groupby(values)),  # they are sorted
    b"ValueHistogram": _histogram,
}


def combine(key: bytes, values: Values) -> Iterator[tuple[bytes, bytes]]:
    combinable = key.partition(b":")[0] in COMBINABLE
    return ((key, value) for value in ([reduce(key, values)[0][1]] if combinable else values))


def reduce(key: bytes, values: Values) -> list[tuple[bytes, bytes]]:
    kind, colon, name = key.partition(b":")
    if not colon or kind not in AGGREGATORS:
        raise FormatError(
            f"`-reducer aggregate` cannot use the key {key!r:.80}. Start each key with one of "
            f"{b', '.join(AGGREGATORS).decode()}, and a colon."
        )
    try:
        return [(name, AGGREGATORS[kind](values))]
    except ValueError as error:
        raise FormatError(f"A value for {key!r:.80} is not a number ({error}).") from None
