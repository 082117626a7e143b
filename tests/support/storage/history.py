"""Whether operations that overlapped in time could have happened one at a time."""

import functools
import hashlib
import math
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """`outcome` is "ok", "exists", "not found", what was seen, or "unknown"."""

    start: float
    end: float
    kind: str
    name: str
    argument: object  # a payload's number, or another name
    outcome: object


def payload(number):
    rng = random.Random(number)
    return rng.randbytes(rng.choice([1, 1000, 1000, 70_000, 150_000]))


@functools.lru_cache(4096)
def digest(payloads):
    return hashlib.sha256(b"".join(map(payload, payloads))).hexdigest()


def apply(files, call):
    """The outcome of a call made alone, and the folder afterwards: names and their payloads."""
    kind, name, argument = call.kind, call.name, call.argument
    if kind == "list":
        return tuple(sorted(files)), files
    if kind == "create" and name in files:
        return "exists", files
    if kind in ("create", "overwrite"):
        return "ok", files | {name: (argument,)}
    if kind == "append":
        return "ok", files | {name: (*files.get(name, ()), argument)}
    if name not in files:
        return "not found", files
    if kind == "read":
        return digest(files[name]), files
    rest = {other: files[other] for other in files if other != name}
    if kind == "delete":
        return "ok", rest
    if kind == "rename" and argument in rest:
        return "exists", files
    return "ok", rest | {argument: files[name]}


def is_linearizable(calls):
    """Search for an order. A call of unknown outcome may take effect late, or never."""
    ends = [math.inf if call.outcome == "unknown" else call.end for call in calls]
    waiting, seen = [(frozenset(range(len(calls))), {})], set()
    while waiting:
        left, files = waiting.pop()
        first_end = min((ends[n] for n in left), default=math.inf)
        if first_end == math.inf:
            return True
        for number in left:
            if calls[number].start <= first_end:
                outcome, after = apply(files, calls[number])
                state = left - {number}, frozenset(after.items())
                if calls[number].outcome in (outcome, "unknown") and state not in seen:
                    seen.add(state)
                    waiting.append((state[0], after))
    return False
