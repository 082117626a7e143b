import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from dfs import terminal
from mapreduce.cli import cli


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def parts(self):
        assert self.status == 0, self.err
        return {path.name: path.read_bytes() for path in sorted(Path("out").iterdir())}

    @property
    def output(self):
        return b"".join(self.parts.values())


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("MAPREDUCE_HOME", str(tmp_path / "jobs"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def write():
    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)

    return write


@pytest.fixture
def command(capsys):
    def command(line):
        status = terminal.invoke(cli, "mapreduce", shlex.split(line))
        return Result(status, *capsys.readouterr())

    return command


@pytest.fixture
def stream(command, write):
    """Runs locally from `in`, which is filled with `data` if that is given, to `out`."""

    def stream(flags, data=None):
        if data is not None:
            write("in", data)
        return command(f"streaming -r local --overwrite -input in -output out {flags}")

    return stream
