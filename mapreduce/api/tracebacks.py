"""Tracebacks that show the user's code and none of the engine's."""

import linecache
import os
from traceback import StackSummary, TracebackException

MAX_TRACEBACK_CHARACTERS = 16_000

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_EXAMPLES = _PACKAGE + "examples" + os.sep


def remember_source(path: str, source: str) -> None:
    """Let tracebacks quote a file that exists only where the job was submitted."""
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)


def user_traceback(error: BaseException) -> str:
    summary = TracebackException.from_exception(error)
    link: TracebackException | None = summary
    while link:
        frames = [frame for frame in link.stack if _is_users(frame.filename)]
        link.stack = StackSummary.from_list(frames)
        link = link.__cause__ or link.__context__
    lines = [line[:2000] + "...\n" if len(line) > 2000 else line for line in summary.format()]
    return "".join(lines)[-MAX_TRACEBACK_CHARACTERS:]


def _is_users(path: str) -> bool:
    if path.startswith("<frozen importlib") or path.endswith(os.sep + "contextlib.py"):
        return False
    return path.startswith(_EXAMPLES) or not path.startswith(_PACKAGE)
