"""What must not change a step's answer. Each experiment runs phases in two ways and compares."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from mapreduce.formats.base import Pair
from mapreduce.protocol import Fault, TaskError
from mapreduce.tools.check.comparing import agree, without_rounding
from mapreduce.tools.check.lab import Lab
from mapreduce.tools.check.sample import Record
from mapreduce.tools.check.search import shrink

SHRINK_S = 2.0  # for each finding

Outcome = list[Any] | Fault
Rows = list[tuple[str, Outcome]]  # what was done, and what came of it
Experiment = Callable[[list[Any]], Rows | None]  # gives rows if the two ways disagree


@dataclass(frozen=True)
class Finding:
    phase: str
    problem: str
    rows: Rows
    remedy: str


def examine(lab: Lab) -> Iterator[Finding]:
    """A phase that is not deterministic would fail every later experiment, so those are left."""
    step, records = lab.step, lab.sample.records
    mapped = _outcome(lab.map, records)
    if rows := _smallest(partial(_twice, lab.map), records, "input"):
        yield Finding("mapper", "is not deterministic", rows, _NOT_DETERMINISTIC)
        return
    if isinstance(mapped, Fault) or not mapped:
        return
    pairs = _by_key(mapped) if step.shuffles else mapped
    if step.shuffles and callable(step.partitioner) and (rows := _separated(lab, pairs)):
        yield Finding("partitioner", "separates equal keys", rows, _SEPARATES)
    if step.shuffles and not lab.sample.reducing:
        return  # the job failed before it
    reduces = step.shuffles and (step.reducer or step.batch_reducer)
    if reduces and (rows := _smallest(partial(_twice, lab.reduce), pairs, "map output")):
        yield Finding("reducer", "is not deterministic", rows, _NOT_DETERMINISTIC)
        return
    if step.shuffles and step.combiner and (rows := _first_of(_COMBINER_PASSES, lab, pairs)):
        yield Finding("combiner", "changes the answer", rows, _CHANGES_ANSWER)
    if reduces and not step.needs_order and (rows := _first_of(_ORDERS, lab, pairs)):
        yield Finding("reducer", "depends on the order of its values", rows, _DEPENDS_ON_ORDER)
        return
    # A later step may merge what each task of a map-only step gathered.
    is_settled = lab.sample.reads_files and (step.shuffles or not lab.sample.number)
    if is_settled and (rows := _smallest(partial(_split, lab), records, "input")):
        yield Finding("mapper", "depends on how the input is split", rows, _DEPENDS_ON_SPLITS)


def _smallest(experiment: Experiment, items: list[Any], label: str) -> Rows | None:
    if not (items and (rows := experiment(items))):
        return None
    items, rows = shrink(items, rows, experiment, time.monotonic() + SHRINK_S)
    return [(label, [item.pair if isinstance(item, Record) else item for item in items]), *rows]


def _first_of(
    ways: tuple[Callable[[Lab, list[Pair]], Rows], ...], lab: Lab, pairs: list[Pair]
) -> Rows | None:
    """Compares the reducer's answer for the pairs as they are with each other way to it."""

    def differs(way: Callable[[Lab, list[Pair]], Rows], pairs: list[Pair]) -> Rows | None:
        plain = "answer in input order" if way in _ORDERS else "answer with no combiner"
        return _if_different([(plain, _outcome(lab.reduce, pairs)), *way(lab, pairs)])

    def experiment(way: Callable[[Lab, list[Pair]], Rows], pairs: list[Pair]) -> Rows | None:
        if not (rows := differs(way, pairs)):
            return None
        # Code that rounds or subtracts can magnify the last bit of a sum past any tolerance.
        exact = [(key, without_rounding(value)) for key, value in pairs]
        return rows if repr(exact) == repr(pairs) or differs(way, exact) else None

    found = (_smallest(partial(experiment, way), pairs, "map output") for way in ways)
    return next(filter(None, found), None)


def _outcome(phase: Callable[..., list[Pair]], *given: Any) -> Outcome:
    try:
        return phase(*given)
    except TaskError as error:
        return error.fault


def _if_different(rows: Rows, exactly: bool = False) -> Rows | None:
    """The rows, if the first and the last disagree. Two failures agree."""
    first, last = rows[0][1], rows[-1][1]
    if isinstance(first, Fault) or isinstance(last, Fault):
        return None if type(first) is type(last) else rows
    return None if agree(first, last, exactly) else rows


def _twice(phase: Callable[[list[Any]], list[Pair]], items: list[Any]) -> Rows | None:
    """A few items get more tries, since a coin falls the same way twice half of the time."""
    first = "one run", _outcome(phase, items)
    others = (("another run", _outcome(phase, items)) for _ in range(8 if len(items) < 20 else 1))
    differences = (_if_different([first, other], exactly=True) for other in others)
    return next(filter(None, differences), None)


def _split(lab: Lab, records: list[Record]) -> Rows | None:
    cuts = [
        at
        for at in range(1, len(records))
        if records[at].splittable or records[at].url != records[at - 1].url
    ]
    if not cuts:
        return None
    cut = cuts[len(cuts) // 2]
    try:
        whole, parts = lab.map(records), lab.map(records[:cut]) + lab.map(records[cut:])
    except TaskError as error:
        whole_run = "map output in one split", _outcome(lab.map, records)
        return _if_different([whole_run, (f"split after record {cut}", error.fault)])
    if agree(whole, parts):
        return None
    return _if_different(
        [
            ("answer from one split", _outcome(lab.answer, whole)),
            (f"split after record {cut}", _outcome(lab.answer, parts)),
        ]
    )


def _separated(lab: Lab, pairs: list[Pair]) -> Rows | None:
    """Tasks meet keys in other orders, and may first meet 1.0 where another met 1."""
    seen: dict[Any, tuple[Any, int]] = {}
    for given in (pairs, pairs[::-1], pairs[len(pairs) // 2 :], *map(_shuffled, [pairs] * 3)):
        if isinstance(assigned := _outcome(lab.partition, given), Fault):
            return None
        for key, partition in assigned:
            first_key, first = seen.setdefault(key, (key, partition))
            if first != partition:
                return [
                    (f"one task sends to reducer {first}", [first_key]),
                    (f"another sends to reducer {partition}", [key]),
                ]
    return None


def _groups(pairs: list[Pair]) -> list[list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair[0]].append(pair)
    return list(groups.values())


def _by_key(pairs: list[Pair]) -> list[Pair]:
    """So that leaving out a stretch leaves out whole keys."""
    return [pair for group in _groups(pairs) for pair in group]


def _uneven(pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Two thirds of each key's values, and the rest. Equal halves would hide a mean of means."""
    early: list[Pair] = []
    late: list[Pair] = []
    for group in _groups(pairs):
        cut = len(group) - len(group) // 3
        early += group[:cut]
        late += group[cut:]
    return early, late


def _shuffled(pairs: list[Pair]) -> list[Pair]:
    return random.Random(len(pairs)).sample(pairs, len(pairs))


def _then_reduced(lab: Lab, label: str, pairs: Outcome) -> Rows:
    if isinstance(pairs, Fault):
        return [(label, pairs)]
    return [(label, pairs), ("answer from that", _outcome(lab.reduce, pairs))]


def _in_one_task(lab: Lab, pairs: list[Pair]) -> Rows:
    return _then_reduced(lab, "combined in one task", _outcome(lab.combine, pairs))


def _in_two_tasks(lab: Lab, pairs: list[Pair]) -> Rows:
    early, late = _uneven(pairs)
    combined = _outcome(lambda: lab.combine(early) + lab.combine(late))
    return _then_reduced(lab, "combined in two tasks", combined)


def _in_two_passes(lab: Lab, pairs: list[Pair]) -> Rows:
    early, late = _uneven(pairs)
    combined = _outcome(lambda: lab.combine(lab.combine(early) + late))
    return _then_reduced(lab, "combined in two passes", combined)


def _in_reverse(lab: Lab, pairs: list[Pair]) -> Rows:
    return [("answer in reverse order", _outcome(lab.reduce, pairs[::-1]))]


def _in_any_order(lab: Lab, pairs: list[Pair]) -> Rows:
    return _then_reduced(lab, "in another order", _shuffled(pairs))


_COMBINER_PASSES = _in_one_task, _in_two_tasks, _in_two_passes
_ORDERS = _in_reverse, _in_any_order

_NOT_DETERMINISTIC = (
    "A task may run more than once. Seed any randomness from the record, and leave the clock alone."
)
_SEPARATES = "Let the partition depend on nothing but the key's value and the number of reducers."
_CHANGES_ANSWER = (
    "A combiner may run any number of times, or not at all. For a mean, pass on a sum and a count."
)
_DEPENDS_ON_ORDER = (
    "Sort the values, or use `group_key`. To rely on input order, set `needs_order = True`."
)
_DEPENDS_ON_SPLITS = (
    "Each task sees only its own split, so what a mapper remembers does not reach the next one."
)
