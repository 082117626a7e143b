"""The bundle: all that a task needs of a job, as bytes that daemons pass on unread."""

import os
import sys
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from dfs.errors import InvalidError, NotFoundError
from mapreduce.api.options import Input, Options
from mapreduce.api.plan import Plan, plan_stages
from mapreduce.api.shipping import Shipment
from mapreduce.api.steps import Loop, Step

MAX_BUNDLE_BYTES = 64 << 20
PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class JobFile:
    """Tasks run the file again, so that its globals need not be picklable."""

    path: str
    source: str
    params: Mapping[str, Any]  # as its top level saw them


@dataclass(frozen=True)
class Program:
    """A job with its inputs and its final options."""

    steps: tuple[Step | Loop, ...]
    inputs: list[Input]
    options: Options
    reducers: int | None = None

    def plan(self) -> Plan:
        needs_scan = any(self.options.reader(source).needs_scan for source in self.inputs)
        return plan_stages([self._with_reducers(step) for step in self.steps], needs_scan)

    def _with_reducers(self, step: Step | Loop) -> Step | Loop:
        """In a chain, a step that set its own count keeps it: its result may depend on that."""
        if self.reducers is None:
            return step
        if isinstance(step, Loop):
            return Loop(
                *map(self._unless_set, step.steps),
                until=step.until,
                at_most=step.at_most,
                max_rounds=step.max_rounds,
            )
        if len(self.steps) == 1:
            return replace(step, reducers=self.reducers)
        return self._unless_set(step)

    def _unless_set(self, step: Step) -> Step:
        if step.shuffles and step.partitions is None:
            return replace(step, reducers=self.reducers)
        return step


class Bundle(Struct, frozen=True):
    python: str  # pickled functions are bytecode, which no other version can run
    job_file: bytes | None  # a pickled JobFile, which then provides the program's steps
    program: bytes  # a pickled Program, with the classes that it carries
    files: dict[str, bytes]  # side files and the job's own modules, by relative path
    sources: dict[str, str]  # of pickled functions, for tracebacks


def pack(program: Program, job_file: JobFile | None, declared_params: Set[str]) -> bytes:
    files = _read_side_files(program.options.side_files)
    shipment = Shipment(os.path.dirname(job_file.path) if job_file else None)
    if job_file:
        shipment.add_source(job_file.source)
        program = replace(program, steps=())
    pickled_file = shipment.dumps(job_file) if job_file else None
    pickled = shipment.dumps((program, shipment.classes))  # the first half fills the second
    _check_params(program.options.params, declared_params | shipment.strings)
    bundle = msgspec.msgpack.encode(
        Bundle(PYTHON, pickled_file, pickled, shipment.modules | files, shipment.sources)
    )
    _check_size(len(bundle))
    return bundle


def unpack(bundle: Bundle, folder: Path) -> None:
    for name, content in bundle.files.items():
        target = folder / _inside(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def _inside(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise InvalidError(f"A side file cannot be named {name!r}. Use a plain relative name.")
    return path


def _check_params(given: Mapping[str, Any], known: Set[str]) -> None:
    """With a misspelt parameter, the job would give the default's answer."""
    for name in given:
        if name not in known:
            guesses = get_close_matches(name, known, 1)
            hint = f"Did you mean {guesses[0]!r}? If not," if guesses else "Leave it out, or"
            raise InvalidError(
                f"The job's code names no parameter {name!r}. "
                f"{hint} give it a default in the job's `params`."
            )


def _read_side_files(paths: Mapping[str, str]) -> dict[str, bytes]:
    if not paths:
        return {}
    found = [file for name, path in paths.items() for file in _list(str(_inside(name)), path)]
    _check_size(sum(size_bytes for _, size_bytes, _, _ in found))
    return {name: filesystem.cat_file(path) for name, _, filesystem, path in found}


def _list(name: str, url: str) -> Iterator[tuple[str, int, Any, str]]:
    """The name, size, filesystem and path of a file, or of each file under a folder."""
    from mapreduce.urls import open_url

    filesystem, root = open_url(url)
    if not filesystem.exists(root):
        raise NotFoundError(f"The side file {url} does not exist. Check the job's `files`.")
    for path in filesystem.find(root):
        yield name + path.removeprefix(root.rstrip("/")), filesystem.size(path), filesystem, path


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BUNDLE_BYTES:
        raise InvalidError(
            f"The job's code, parameters and side files take {size_bytes / 2**20:.1f} MiB, over "
            f"the limit of {MAX_BUNDLE_BYTES >> 20} MiB. Make large data an input of the job."
        )
