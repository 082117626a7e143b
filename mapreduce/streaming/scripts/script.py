"""A script as a job describes it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from dfs.errors import InvalidError

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^ '"]+)|(['"])""")


@dataclass(frozen=True)
class Script:
    role: str  # such as "mapper"
    words: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)
    folder: str | None = None  # where it runs, if not among the job's shipped files
    may_fail: bool = False  # whether an exit status other than 0 is accepted
    reporter_prefix: bytes | None = b"reporter:"
    exports_task: bool = True  # whether it gets Hadoop's variables about its task


def split_command(command: str, role: str) -> tuple[str, ...]:
    """As Hadoop does it: at spaces and at quotes, with no escapes and no empty words."""
    words = []
    for single, double, bare, stray in _WORD.findall(command):
        if stray:
            raise InvalidError(f"The {role} command has a {stray} that is never closed: {command}")
        if word := single or double or bare:
            words.append(word)
    if not words:
        raise InvalidError(f"The {role} command is empty. Name a program, such as cat.")
    return tuple(words)
