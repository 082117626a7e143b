import io
import json
import sys
from dataclasses import dataclass

import pytest

from dfs import terminal
from dfs.cli import USAGE_STATUS, cli


@dataclass
class Result:
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def json(self):
        return json.loads(self.data)


@pytest.fixture
def dfs(capsysbinary, monkeypatch, tmp_path):
    """`dfs("ls", "/")` runs the command in this process, in `tmp_path`, and checks its status."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        actual = terminal.invoke(cli, "dfs", list(map(str, args)), usage_status=USAGE_STATUS)
        out, err = capsysbinary.readouterr()
        assert actual == status, err.decode()
        return Result(out, err.decode())

    return run


@pytest.fixture
def tree(client, folder):
    """A folder that holds a.txt, b.log, d/c.txt and an empty folder d/e."""
    with client.upload() as upload:
        for name, data in {"a.txt": b"a" * 3893, "b.log": b"b\n", "d/c.txt": b"c"}.items():
            upload.create(f"{folder}/{name}").write(data)
    client.mkdir(f"{folder}/d/e")
    return folder
