"""Running the examples on a page of the manual, in order, in one folder.

    ```sh           runs in bash and must succeed
    ```python       runs in Python; the page's Python blocks share their variables
    ```text         straight after either: its stdout. `...` stands for anything, and runs of
                    spaces count as one

A comment on the line before a block changes that:

    <!-- file: job.py -->    the block is saved under that name
    <!-- fails -->           the command must fail, and the shown output includes stderr
    <!-- not run -->         the block is skipped
"""

import contextlib
import io
import os
import re
import subprocess
import sys
import textwrap
import types
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from dfs.cluster import state
from dfs.cluster.launcher import Launcher
from dfs.home import Home
from dfs.settings import Settings

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(
    r"(?:^ *<!-- (?P<note>[^\n]*?) -->\n+)?^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$"
    r"(?:\n+ *```text\n(?P<shown>.*?)^ *```$)?",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Example:
    place: str
    note: str
    language: str
    code: str
    shown: str | None


def run_page(page, folder, cluster=None):
    """Run a page such as `docs/commands.md` in `folder`. Returns how many blocks ran.

    Given a `LocalCluster`, the examples use it. Otherwise they get an empty DFS_HOME, in which
    `dfs cluster start` picks a free port, and whatever they start there is stopped.
    """
    with contextlib.ExitStack() as stack:
        env = cluster.env if cluster else stack.enter_context(_throwaway_home(Path(folder)))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        stack.enter_context(mock.patch.dict(os.environ, env, PATH=path))
        stack.enter_context(contextlib.chdir(folder))
        variables = vars(types.ModuleType("__main__")).copy()
        count = sum(_run(example, variables) for example in read_examples(page))
    assert count, f"{page} has no examples"
    return count


def read_examples(page):
    text = (ROOT / page).read_text()
    for match in _BLOCK.finditer(text):
        line = text.count("\n", 0, match.start("code"))
        code = textwrap.dedent(match["code"])
        yield Example(
            f"{page}:{line}", match["note"] or "", match["language"], code, match["shown"]
        )


def matches(shown, output):
    def squeeze(text):
        return "\n".join(" ".join(line.split()) for line in text.strip().splitlines())

    pattern = ".*".join(map(re.escape, squeeze(shown).split("...")))
    return re.fullmatch(pattern, squeeze(output), re.DOTALL) is not None


@contextlib.contextmanager
def _throwaway_home(folder):
    home = Home(folder / ".cluster")
    with state.claim(home):
        state.save_settings(home, Settings(port=0))
    try:
        yield {"DFS_HOME": str(home.path), "DFS_URL": "", "DFS_TOKEN": ""}
    finally:
        Launcher(home).destroy()


def _run(example, variables):
    if example.note.startswith("file: "):
        file = Path(example.note.removeprefix("file: "))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(example.code)
        return False
    if example.note == "not run" or example.language not in ("sh", "python"):
        return False
    output = _run_shell(example) if example.language == "sh" else _run_python(example, variables)
    if example.shown is not None:
        assert matches(example.shown, output), (
            f"{example.place} shows:\n{example.shown}\nbut the output is:\n{output}"
        )
    return True


def _run_shell(example):
    fails = example.note == "fails"
    result = subprocess.run(
        ["bash", "-e", "-c", example.code], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert bool(result.returncode) == fails, (
        f"{example.place} ended with status {result.returncode}:\n{result.stdout}{result.stderr}"
    )
    return result.stdout + result.stderr if fails else result.stdout


def _run_python(example, variables):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(example.code, example.place, "exec"), variables)
    return output.getvalue()
