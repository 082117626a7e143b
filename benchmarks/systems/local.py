"""Peers that work on local files."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks import checks
from benchmarks.data import Data
from benchmarks.systems.common import BIN, JOBS, command, timed


class Local:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.folder = Path(tempfile.mkdtemp())

    def close(self) -> None:
        shutil.rmtree(self.folder)

    def check_counts(self, output: Path) -> None:
        lines = [line for part in output.iterdir() for line in part.read_bytes().splitlines()]
        checks.wordcount(lines, self.data["text40.txt"])
        shutil.rmtree(output)


class Madoop(Local):
    def streaming(self) -> float:
        source, output = self.data["text40.txt"], self.folder / "out"
        scripts = "-mapper", JOBS / "map.py", "-reducer", JOBS / "reduce.py"
        seconds = command(BIN / "madoop", "-input", source, "-output", output, *scripts)
        self.check_counts(output)
        return seconds


class Pipe(Local):
    def streaming(self) -> float:
        output = self.folder / "out"
        output.mkdir()
        pipeline = './map.py <"$0" | LC_ALL=C sort | ./reduce.py >"$1"'
        seconds = command("sh", "-c", pipeline, self.data["text40.txt"], output / "part", cwd=JOBS)
        self.check_counts(output)
        return seconds


class Dd(Local):
    def put(self) -> float:
        words = ["dd", f"if={self.data['random1g.bin']}", "bs=1M", "conv=fsync", "status=none"]

        def copy() -> None:
            copies = [subprocess.Popen([*words, f"of={self.folder}/{n}"]) for n in range(3)]
            checks.require([each.wait() for each in copies] == [0, 0, 0], "dd failed")

        seconds = timed(copy)
        for path in self.folder.iterdir():
            path.unlink()
        os.sync()
        return seconds
