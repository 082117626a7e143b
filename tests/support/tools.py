"""Calling the tools for a job's author in this process."""

import io
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from dfs import terminal
from mapreduce.cli import cli


class Said(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [" ".join(line.split()) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAPREDUCE_HOME", str(tmp_path / "archive"))
    monkeypatch.setenv("PYTHONHASHSEED", "0")  # or a command would replace this process


def mapreduce(*arguments, typed=""):
    with (
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        mock.patch("sys.stdin", io.StringIO(typed)),
    ):
        status = terminal.invoke(cli, "mapreduce", list(map(str, arguments)))
    return Said(status, out.getvalue(), err.getvalue())


def job_files(source, text):
    Path("job.py").write_text(textwrap.dedent(source))
    Path("in.txt").write_text(text)
    return "job.py", "in.txt"
