"""The steps of a job, and loops of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from dfs.errors import InvalidError
from mapreduce.api.phases import Combiner, Mapper, Order, Partitioner, Reducer
from mapreduce.protocol import MAX_TASKS

Emitted = Iterable[tuple[Any, Any]] | None
PairFunction = Callable[[Any, Any], Emitted]
Hook = Callable[[], Emitted]

SETTLING_ROUNDS = 100
AGGREGATES = ("sum", "count", "min", "max", "mean")
FUNCTIONS = (
    *("mapper", "batch_mapper", "mapper_setup", "mapper_final", "combiner"),
    *("reducer", "batch_reducer", "reducer_setup", "reducer_final"),
    *("sort_key", "comparator", "group_key"),
)
SHUFFLE_OPTIONS = (
    *("reducer", "batch_reducer", "aggregate", "combiner", "reducer_setup", "reducer_final"),
    *("partitioner", "sort_key", "comparator", "group_key", "order"),
)
RIVALS = (
    ("mapper", "batch_mapper"),
    ("mappers", "batch_mapper"),
    ("reducer", "batch_reducer", "aggregate"),
    ("combiner", "aggregate"),
    ("comparator", "sort_key", "order"),
    ("comparator", "group_key", "order"),
)


def require_count(name: str, count: object, least: int, most: float = float("inf")) -> None:
    if type(count) is not int or not least <= count <= most:
        span = f"of at least {least:,}" if most == float("inf") else f"from {least} to {most:,}"
        raise InvalidError(f"`{name}` must be a whole number {span}, not {count!r}.")


def require_flags(given: object, *names: str) -> None:
    for name in names:
        if not isinstance(flag := getattr(given, name), bool):
            raise InvalidError(f"`{name}` must be True or False, not {flag!r}.")


@dataclass(frozen=True)
class Top:
    """An aggregate: a list of each key's `k` largest values, largest first."""

    k: int

    def __post_init__(self) -> None:
        require_count("k", self.k, 1)


Aggregate: TypeAlias = str | Top | tuple[str | Top, ...] | dict[str, str | Top]


@dataclass(frozen=True)
class Step:
    """One round of map, shuffle and reduce. A phase that is left out passes its pairs on.

    With no reducer and no option that shapes a shuffle, the step only maps.
    """

    mapper: PairFunction | Mapper | None = None
    reducer: PairFunction | Reducer | None = None
    _: KW_ONLY
    combiner: PairFunction | Combiner | None = None
    # Mappers for the input files whose path ends in a glob. Other files go to `mapper`.
    mappers: Mapping[str, PairFunction] | None = None
    # From Arrow data to `(keys, values)` columns.
    batch_mapper: Callable[[Any], Any] | None = None
    batch_reducer: Callable[[Any], Any] | None = None
    aggregate: Aggregate | None = None
    # Called once in each task, before its first record and after its last. They may yield pairs.
    mapper_setup: Hook | None = None
    mapper_final: Hook | None = None
    reducer_setup: Hook | None = None
    reducer_final: Hook | None = None
    reducers: int | None = None
    # A function of key and reducer count, "ranges", or the first key of each range but the first.
    partitioner: Callable[[Any, int], int] | str | Sequence[Any] | Partitioner | None = None
    sort_key: Callable[[Any], Any] | None = None
    comparator: Callable[[Any, Any], int] | None = None
    descending: bool = False
    # Secondary sort: a reducer gets `group_key(key)`, and the values in the order of their keys.
    group_key: Callable[[Any], Any] | None = None
    order: Order | None = None
    # Start only when the step before has ended, so that `context.counters` has its totals.
    needs_counters: bool = False
    # Tells `mapreduce check` that the reducer means to rely on values arriving in input order.
    needs_order: bool = False

    def __post_init__(self) -> None:
        for name in FUNCTIONS:
            given = getattr(self, name)
            if not (given is None or callable(given) or _is_phase(given)):
                raise InvalidError(f"`{name}` must be a function, not {given!r}.")
        for rivals in RIVALS:
            if len(chosen := [name for name in rivals if getattr(self, name) is not None]) > 1:
                raise InvalidError(f"A step takes `{chosen[0]}` or `{chosen[1]}`, not both.")
        if self.mappers is not None and not (
            isinstance(self.mappers, Mapping) and all(map(callable, self.mappers.values()))
        ):
            raise InvalidError('`mappers` must map globs to functions, as in {"orders*": mapper}.')
        if self.reducers is not None:
            require_count("reducers", self.reducers, 0, MAX_TASKS)
        require_flags(self, "descending", "needs_counters", "needs_order")
        self._check_partitioner()
        self._check_aggregate()

    @property
    def shuffles(self) -> bool:
        if self.reducers is not None:
            return self.reducers > 0
        return self.descending or any(getattr(self, name) is not None for name in SHUFFLE_OPTIONS)

    @property
    def boundaries(self) -> Sequence[Any] | None:
        return self.partitioner if isinstance(self.partitioner, list | tuple) else None

    @property
    def partitions(self) -> int | None:
        """How many reducers the step has, or None for the job's default."""
        return self.reducers if self.boundaries is None else len(self.boundaries) + 1

    @property
    def samples(self) -> bool:
        """Whether its key ranges come from a sample of the mapper's output."""
        return self.partitioner == "ranges" and self.reducers not in (0, 1)

    def _check_partitioner(self) -> None:
        given = self.partitioner
        if self.boundaries is not None:
            if self.reducers not in (None, self.partitions):
                raise InvalidError(
                    f"The partitioner's boundaries make {self.partitions} ranges, "
                    f"but there are {self.reducers} reducers. Leave `reducers` out."
                )
        elif not (given in (None, "ranges") or callable(given) or _is_phase(given)):
            raise InvalidError(
                '`partitioner` must be a function of key and reducer count, "ranges", '
                f"or a list of boundary keys, not {given!r}."
            )

    def _check_aggregate(self) -> None:
        if (given := self.aggregate) is None:
            return
        parts = list(given.values()) if isinstance(given, dict) else given
        for part in parts if isinstance(parts, list | tuple) and parts else [given]:
            if not (isinstance(part, Top) or part in AGGREGATES):
                raise InvalidError(
                    f"{part!r} is not an aggregate. Choose from {', '.join(AGGREGATES)} and Top(k)."
                )


def _is_phase(given: object) -> bool:
    return isinstance(given, Mapper | Combiner | Partitioner | Reducer)


class Loop:
    """Steps that repeat until the counter `until`, over one round, is at most `at_most`.

    Each round reads the pairs that the round before produced. `max_rounds` ends the loop, settled
    or not. Without it, a loop that has not settled after `SETTLING_ROUNDS` fails the job.
    """

    def __init__(
        self, *steps: Step, until: str, at_most: int = 0, max_rounds: int | None = None
    ) -> None:
        if not steps or not all(isinstance(step, Step) for step in steps):
            raise InvalidError('A loop takes steps, as in Loop(Step(mapper, reducer), until="n").')
        if not isinstance(until, str):
            raise InvalidError(f"`until` must be the name of a counter, not {until!r}.")
        require_count("at_most", at_most, 0)
        if max_rounds is not None:
            require_count("max_rounds", max_rounds, 1)
        self.steps, self.until, self.at_most, self.max_rounds = steps, until, at_most, max_rounds
