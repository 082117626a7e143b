"""Find a script's program and start it, or say why it cannot start."""

import codecs
import errno
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from subprocess import PIPE, Popen

SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
HEAD_BYTES = 1024


class LaunchError(Exception):
    """Its message finishes the sentence "The script cannot start: "."""


def launch(words: tuple[str, ...], folder: Path, environment: Mapping[str, str]) -> Popen[bytes]:
    if not folder.is_dir():
        raise LaunchError(f"its folder {folder} is not on this node. Run the job with -r local.")
    program = _find(words[0], folder, environment)
    if program is None:
        raise LaunchError(
            f"{words[0]} is neither in the task's folder nor on PATH. Check the name, "
            "or ship the file with -files."
        )

    def start(*interpreter: str) -> Popen[bytes]:
        command = [*interpreter, program, *words[1:]]
        return Popen(command, 0, None, PIPE, PIPE, PIPE, cwd=folder, env=environment)

    try:
        interpreter = _interpreter(program, folder, environment)
        try:
            return start(*interpreter)
        except OSError as error:
            if error.errno not in (errno.ENOEXEC, errno.EACCES):
                raise
            return start(_default_interpreter(program, error))
    except OSError as error:
        raise LaunchError(f"{words[0]}: {error.strerror}.") from None


def _find(name: str, folder: Path, environment: Mapping[str, str]) -> str | None:
    if (folder / name).is_file():
        return str(folder / name)
    return None if "/" in name else shutil.which(name, path=environment["PATH"])


def _head(program: str) -> bytes:
    if not os.access(program, os.R_OK):
        return b"\0"  # only a compiled program can run without being read
    with open(program, "rb") as file:
        return file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def _interpreter(program: str, folder: Path, environment: Mapping[str, str]) -> list[str]:
    """What the `#!` line names. The system's own reading of it trips over a BOM or a CR."""
    head = _head(program)
    if not head.startswith(b"#!"):
        return []
    first_line = head[2:].partition(b"\n")[0]
    words = [os.fsdecode(word) for word in first_line.split()]
    if len(words) > 1 and Path(words[0]).name == "env" and not {"-", "="} & set(words[1]):
        del words[0]
    found = _find(words[0], folder, environment) if words else None
    if found is None:
        raise LaunchError(
            f"its first line asks for the interpreter {''.join(words[:1])!r}, which is not "
            "installed here. Change that line, for instance to #!/usr/bin/env python3."
        )
    if Path(found).name in SHELLS:
        _refuse_crlf(head)
    return [found, *words[1:]]


def _default_interpreter(program: str, error: OSError) -> str:
    """For a file that has no `#!` line."""
    head = _head(program)
    if b"\0" in head:
        raise error
    if program.endswith(".py"):
        return sys.executable
    _refuse_crlf(head)
    return "/bin/sh"


def _refuse_crlf(head: bytes) -> None:
    if b"\r\n" in head:
        raise LaunchError(
            "it has Windows line ends (CRLF), which a shell takes for part of each command. "
            "Save it with LF line ends."
        )
