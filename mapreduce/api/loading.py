"""Make a `Job` from a job file. It is loaded by path, so its name can shadow no package."""

import ast
import os
import sys
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from dfs.errors import InvalidError, NotFoundError
from mapreduce import examples
from mapreduce.api.bundle import JobFile
from mapreduce.api.job import LOADING_FILE, STEP_NAMES, Job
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
# What Hadoop and mrjob call the phases.
OTHER_NAMES = {
    "map": "mapper",
    "combine": "combiner",
    "reduce": "reducer",
    "mapper_init": "mapper_setup",
    "reducer_init": "reducer_setup",
}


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
    _refuse_near_misses(file.source, namespace, path)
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
    token = LOADING_FILE.set(True)
    try:
        with context.entered(file.params):
            exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    finally:
        LOADING_FILE.reset(token)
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
        return Job(**keywords)
    except InvalidError as error:
        raise InvalidError(f"{path}: {error}") from None


def _refuse_near_misses(source: str, namespace: Mapping[str, Any], path: str) -> None:
    """Every name is optional, so a misspelt one would silently change the answer."""
    if isinstance(namespace.get("job"), Job):
        return
    for name in _unused_names(source):
        if isinstance(namespace.get(name), Job):
            raise InvalidError(f"{path}: nothing uses `{name}`. Rename `{name}` to `job`.")
        for guess in get_close_matches(name.lower(), [*FILE_NAMES, *OTHER_NAMES], 1, 0.85):
            meant = OTHER_NAMES.get(guess, guess)
            if meant not in namespace and not ("steps" in namespace and meant in STEP_NAMES):
                raise InvalidError(f"{path}: nothing uses `{name}`. Rename `{name}` to `{meant}`.")


def _unused_names(source: str) -> list[str]:
    """What the top level defines and no code reads."""
    module, defined = ast.parse(source), []
    for statement in module.body:
        match statement:
            case (
                ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name))
            ):
                defined.append(name)
    names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
    read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    return [name for name in defined if name not in read]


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
