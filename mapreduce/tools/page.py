"""A trace as text: a numbered section for each phase, with a box for each task."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from dfs.terminal import human_size, plural
from mapreduce.api.steps import Step
from mapreduce.protocol import Assignment, Split

WIDTH = 96
MAX_ITEM_CHARACTERS = 160

# For each point at which the engine can be watched: a title, what happens, and a box's label.
POINTS = {
    "sources": ("Records", "the first of those from which the mapper yields the key", "task"),
    "records": ("Records", "what the mapper is given", "task"),
    "mapped": ("Map output", "the pairs that the mapper yields", "task"),
    "combined": ("Combiner output", "each task merges the values that share a key", "task"),
    "shuffled": ("Partitions", "the shuffle brings each key to one reducer", "partition"),
    "sorted": ("Sorted groups", "each key with all of its values", "reducer"),
    "reduced": ("Reduce output", "the pairs that the reducer yields", "reducer"),
}


def shorten(text: str) -> str:
    return text if len(text) <= MAX_ITEM_CHARACTERS else text[: MAX_ITEM_CHARACTERS - 3] + "..."


def short_name(url: str) -> str:
    return url.removeprefix(f"file://{os.getcwd()}/").removeprefix("file://")


def flowed(items: Iterable[str], width: int) -> list[str]:
    """Lines that break only between items."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + 1 + len(item) <= width:
            lines[-1] += f" {item}"
        else:
            lines.append(item)
    return lines


@dataclass
class Box:
    """Keeps its first `limit` items, and counts the rest."""

    limit: int
    flows: bool = False  # several items to a line
    items: list[str] = field(default_factory=list)
    count: int = 0

    is_grouped = False

    @property
    def is_full(self) -> bool:
        return self.count >= self.limit

    @staticmethod
    def show(item: Any) -> str:
        return shorten(repr(item))

    def add(self, items: Sequence[Any]) -> None:
        self.items += map(self.show, items[: self.limit - len(self.items)])
        self.count += len(items)

    def add_text(self, text: str) -> None:
        self.items += [] if self.is_full else [text]
        self.count += 1

    def texts(self) -> list[str]:
        more = self.count - len(self.items)
        return self.items + [f"and {more:,} more"] * (more > 0)

    def lines(self, width: int) -> list[str]:
        return flowed(self.texts(), width) if self.flows else self.texts()


@dataclass
class GroupsBox(Box):
    groups: dict[Any, Box] = field(default_factory=dict)

    is_grouped = True

    def add(self, items: Sequence[Any]) -> None:
        for key, value in items:
            if key not in self.groups:
                self.groups[key] = Box(self.limit)
            self.groups[key].add([value])
        self.count = len(self.groups)

    def lines(self, width: int) -> list[str]:
        self.items = [
            f"{self.show(key)}: [{', '.join(values.texts())}]"
            for key, values in islice(self.groups.items(), self.limit)
        ]
        return self.texts()


@dataclass
class Section:
    title: str
    meaning: str
    boxes: dict[str, Box] = field(default_factory=dict)


class Page:
    """Of a loop it keeps the first round and the last. `sparse` leaves empty boxes out."""

    def __init__(self, limit: int, sparse: bool) -> None:
        self._limit, self._sparse = limit, sparse
        self._sections: dict[tuple[str, str, int], Section] = {}

    def box(self, point: str, step: Step, name: str, assignment: Assignment) -> Box:
        round = assignment.round
        if round > 1:
            self._sections.pop((point, name, round - 1), None)
        elif round == 1 and (first := self._sections.get((point, name, 0))):
            first.title = _title(point, name, ", round 1")
        title = _title(point, name, f", round {round + 1}" if round else "")
        section = Section(title, _meaning(point, step))
        boxes = self._sections.setdefault((point, name, round), section).boxes
        kind = GroupsBox if point == "sorted" else Box
        box = kind(self._limit, flows=point not in ("records", "sources"))
        return boxes.setdefault(f"{POINTS[point][2]} {assignment.task}", box)

    def add_splits(self, splits: list[Split]) -> None:
        boxes = self._add("Splits", "a map task reads the records that start in its split")
        for number, split in enumerate(splits):
            box = boxes[f"task {number}"] = Box(self._limit)
            for part in split.slices:
                box.add_text(f"{short_name(part.file.url)}, bytes {part.start:,} to {part.end:,}")

    def add_result(self, folder: Path) -> None:
        boxes = self._add("Result", "the files of the output folder")
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            box = boxes[str(path.relative_to(folder))] = Box(self._limit)
            data = path.read_bytes()
            try:
                self._add_lines(box, StringIO(data.decode()))
            except UnicodeDecodeError:
                box.add_text(f"({human_size(len(data))}, not text)")

    def add_printed(self, lines: Iterable[str]) -> None:
        self._add_lines(box := Box(self._limit), lines)
        if box.count:
            self._add("Printed", "what the job's code wrote to stdout and stderr")["log"] = box

    def lines(self) -> Iterator[str]:
        number = 0
        for section in self._sections.values():
            boxes = {
                label: box for label, box in section.boxes.items() if box.count or not self._sparse
            }
            if not boxes:
                continue
            yield from [""] * (number > 0)
            number += 1
            yield f"{number}. {section.title}: {section.meaning}"
            margin = max(map(len, boxes)) + 5
            for label, box in islice(boxes.items(), self._limit):
                for row, line in enumerate(box.lines(WIDTH - margin) or ["(nothing)"]):
                    yield f"   {'' if row else label}".ljust(margin) + line
            if len(boxes) > self._limit:
                yield f"   and {plural(len(boxes) - self._limit, 'other')}"

    def _add(self, title: str, meaning: str) -> dict[str, Box]:
        return self._sections.setdefault((title, "", 0), Section(title, meaning)).boxes

    @staticmethod
    def _add_lines(box: Box, lines: Iterable[str]) -> None:
        for line in lines:
            box.add_text(shorten(line.removesuffix("\n").expandtabs()))


def _title(point: str, name: str, round: str) -> str:
    _, _, number = name.partition(" ")
    return POINTS[point][0] + (f" of step {number}" if number else "") + round


def _meaning(point: str, step: Step) -> str:
    if step.aggregate is not None and point == "combined":
        return f"each task's partial result of the aggregate {step.aggregate!r}"
    if step.aggregate is not None and point == "reduced":
        return f"the aggregate {step.aggregate!r}"
    if step.batch_mapper and point == "records":
        return "what the batch mapper is given, as columns"
    if step.group_key and point == "sorted":
        return "each `group_key` with its values, in the order of their whole keys"
    return POINTS[point][1]
