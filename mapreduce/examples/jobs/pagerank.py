"""Rank pages by the links between them, in a loop that repeats until the ranks settle.

Each input line is a link: a page, white space, and the page that it points to. The ranks add up
to 1. `--param rounds=10` runs that many rounds, settled or not.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mapreduce import Loop, Step, context

Page = tuple[float, str]  # its rank, scaled so that the mean is 1, and the pages it links to

DAMPING = 0.85
TOLERANCE = 1e-6  # for the total change in a round
SCALE = 10**12  # counters hold integers

rounds = int(context.params.get("rounds", 0))
owed: defaultdict[str, float] = defaultdict(float)


def read_link(offset: int, line: str) -> Iterator[tuple[str, str]]:
    if line.strip() and not line.startswith("#"):
        source, target = line.split()
        yield source, target
        yield target, ""  # it is a page even if it links to nothing


def start(name: str, targets: Sequence[str]) -> Iterator[tuple[str, Page]]:
    context.count("pages")
    yield name, (1.0, " ".join(sorted(filter(None, targets))))


def share(name: str, page: Page) -> Iterator[tuple[str, Page]]:
    rank, links = page
    if targets := links.split():
        portion = rank / len(targets)
        for target in targets:
            owed[target] += portion  # adding up here shuffles a pair for each page, not each link
    else:
        context.count("dangling", round(rank * SCALE / context.counters["pages"]))
    yield name, page


def pay() -> Iterator[tuple[str, float]]:
    yield from owed.items()


def gather(name: str, messages: Sequence[Page | float]) -> Iterator[tuple[str, Page]]:
    totals = context.counters
    received = totals["dangling"] / SCALE  # pages without links share with every page
    for message in messages:
        if isinstance(message, float):
            received += message
        else:
            old, links = message
    rank = 1 - DAMPING + DAMPING * received
    context.count("change", round(abs(rank - old) * SCALE / totals["pages"]))
    yield name, (rank, links)


def finish(name: str, page: Page) -> Iterator[tuple[str, float]]:
    yield name, page[0] / context.counters["pages"]


one_round = Step(share, gather, mapper_final=pay)
steps = [
    Step(read_link, start),
    # Every round has output, so the first of these loops never stops early.
    Loop(one_round, until="reduce_output_records", max_rounds=rounds)
    if rounds
    else Loop(one_round, until="change", at_most=round(TOLERANCE * SCALE)),
    Step(finish),
]
