"""Bring a bundle to life in a task's process."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

import msgspec

from mapreduce.api.bundle import PYTHON, Bundle, Program, unpack
from mapreduce.api.loading import execute, job_in
from mapreduce.api.tracebacks import remember_source, user_traceback
from mapreduce.engine.columnar.classes import adopt
from mapreduce.protocol import Fault, TaskError


@contextmanager
def unpacked(packed: bytes, folder: Path) -> Iterator[Program]:
    """Meanwhile `folder` holds the job's files, is the working folder, and is importable."""
    bundle = msgspec.msgpack.decode(packed, type=Bundle)
    if bundle.python != PYTHON:
        message = (
            f"The job was submitted from {bundle.python}, but its tasks run on {PYTHON}. "
            "Use the same version for both."
        )
        raise TaskError(Fault("load", message, retry=False))
    with ExitStack() as stack:
        if bundle.files:
            unpack(bundle, folder)
            stack.enter_context(chdir(folder))
            sys.path.insert(0, str(folder))
            stack.callback(sys.path.remove, str(folder))
        yield _load(bundle, folder)


def _load(bundle: Bundle, folder: Path) -> Program:
    for path, source in bundle.sources.items():
        remember_source(path, source)
    try:
        file = pickle.loads(bundle.job_file) if bundle.job_file else None
        steps = job_in(execute(file), file.path).steps if file else None
        # After the file, since the program may refer to what that defines.
        program, classes = cast(tuple[Program, list[type]], pickle.loads(bundle.program))
        adopt(classes)
        return program if steps is None else replace(program, steps=steps)
    except (Exception, SystemExit) as error:
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, ImportError):
            message += f". Install it for {sys.executable}, or add it to the job's `files`."
        trace = user_traceback(error).replace(f"{folder}/", "")
        raise TaskError(Fault("load", message, trace, retry=False)) from None
