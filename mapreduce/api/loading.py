"""Make a `Job` from a job file. It is loaded by path, so its name can shadow no package."""

import os
import sys
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dfs.errors import InvalidError, NotFoundError
from mapreduce import examples
from mapreduce.api.bundle import JobFile
from mapreduce.api.job import STEP_NAMES, Job
from mapreduce.api.options import PathLike
from mapreduce.api.shipping import JOB_MODULE
from mapreduce.api.task_context import context
from mapreduce.api.tracebacks import remember_source, user_traceback

# Words that a script might use for its own ends, such as `name` and `order`, are left out.
FILE_NAMES = (
    *(name for name in STEP_NAMES if name != "order"),
    *("steps", "files", "params", "input_format", "output_format", "compression", "named_outputs"),
    *("split_bytes", "memory_bytes", "task_timeout_s", "max_attempts", "max_skipped_records"),
    "backups",
)
MAIN_PHASES = {"mapper": "map", "combiner": "combine", "reducer": "reduce"}


class JobFileError(InvalidError):
    """A job file raised an exception as it was loaded. The message ends with the traceback."""


def load_job(job: PathLike, params: Mapping[str, Any] | None = None) -> Job:
    """The job in a file, or the example of that name. Its top level sees `context.params`."""
    path = _locate(os.fspath(job))
    try:
        file = JobFile(path, decode_source(Path(path).read_bytes()), dict(params or {}))
    except (SyntaxError, UnicodeError) as error:
        raise InvalidError(f"{job} is not Python source: {error}. Save it as UTF-8.") from None
    return load_file(file)


def load_file(file: JobFile) -> Job:
    path, folder = file.path, os.path.dirname(file.path)
    imported = set(sys.modules)
    sys.path.insert(0, folder)
    try:
        namespace = execute(file)
    except (Exception, SystemExit) as error:
        raise JobFileError(f"{path} failed to load.\n{user_traceback(error)}".rstrip()) from error
    finally:
        sys.path.remove(folder)
        _forget_siblings(set(sys.modules) - imported, folder)
    loaded = copy(job_in(namespace, path))
    options = loaded.options
    beside = {
        name: side if "://" in side else os.path.join(folder, os.path.expanduser(side))
        for name, side in options.side_files.items()
    }
    name = Path(path).stem if options.name == "job" else options.name
    loaded.options = replace(options, name=name, files=beside).updated({"params": file.params})
    loaded.file = file
    return loaded


def execute(file: JobFile) -> dict[str, Any]:
    """Run a job file as a module, so that instances of its classes can be pickled."""
    module = sys.modules[JOB_MODULE] = ModuleType(JOB_MODULE)
    module.__file__ = file.path
    remember_source(file.path, file.source)
    with context.entered(file.params):
        exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    return vars(module)


def job_in(namespace: Mapping[str, Any], path: str) -> Job:
    if isinstance(job := namespace.get("job"), Job):
        return job
    keywords = {name: namespace[name] for name in FILE_NAMES if name in namespace}
    if not keywords.keys() & {"steps", *STEP_NAMES}:
        raise InvalidError(
            f"{path} defines no job. Define `mapper(key, value)` and `reducer(key, values)`, "
            "a list `steps`, or `job = mapreduce.Job(...)`."
        )
    if "steps" in keywords:  # its functions may well be called `mapper` and `reducer`
        keywords = {
            name: value
            for name, value in keywords.items()
            if not (name in STEP_NAMES and callable(value))
        }
    try:
        job = Job(**keywords)
    except InvalidError as error:
        raise InvalidError(f"{path}: {error}") from None
    if "steps" not in keywords:
        _refuse_near_misses(namespace, path)
    return job


def _refuse_near_misses(namespace: Mapping[str, Any], path: str) -> None:
    """A phase that is left out passes its pairs on, so a misnamed one would go unnoticed."""
    functions = {
        name: function.__code__
        for name, function in namespace.items()
        if isinstance(function, FunctionType) and function.__globals__ is namespace
    }
    given = [namespace.get(name) for name in FILE_NAMES] + [
        *dict(namespace.get("mappers") or {}).values()
    ]
    phases = {getattr(function, "__code__", None) for function in given}
    called = {name for code in functions.values() for name in _names_in(code)}
    for name, code in functions.items():
        if name in FILE_NAMES or name in called or code in phases or code.co_argcount != 2:
            continue
        for phase, verb in MAIN_PHASES.items():
            if phase not in namespace and get_close_matches(name.lower(), [phase, verb], 1, 0.85):
                raise InvalidError(f"{path}: nothing calls `{name}`. Rename `{name}` to `{phase}`.")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _locate(job: str) -> str:
    if os.path.isfile(job):
        return os.path.abspath(job)
    if example := examples.find(job):
        return str(example.path)
    raise NotFoundError(
        f"{job} is neither a job file nor an example. `mapreduce examples` lists the examples."
    )


def _forget_siblings(names: set[str], folder: str) -> None:
    """The next job file may have other modules of the same names beside it."""
    for name in names - {JOB_MODULE}:
        stem = os.path.join(folder, *name.split("."))
        file = getattr(sys.modules[name], "__file__", None)
        if file in (stem + ".py", os.path.join(stem, "__init__.py")):
            del sys.modules[name]
