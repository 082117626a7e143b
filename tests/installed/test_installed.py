"""The package as pip installs it, in a fresh environment and away from the checkout.

Its dependencies are borrowed from the environment that runs the tests, so nothing is downloaded.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import requests

from tests.support.docs import ROOT

PACKAGES = ["datanode", "dfs", "mapreduce", "namenode"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(requirement, folder):
    """Returns a function that runs the new environment's commands in `folder`."""
    venv.create(environment := folder / "venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (borrowed := folder / "borrowed").mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "minidoop" not in path.name and path.name not in PACKAGES:
            (borrowed / path.name).symlink_to(path)
    (site / "borrowed.pth").write_text(str(borrowed))
    kept = {name: value for name, value in os.environ.items() if not re.match("DFS_|PYTHON", name)}
    env = kept | {"DFS_HOME": str(folder / "home")}

    def command(name, *args):
        return run(environment / "bin" / name, *args, cwd=folder, env=env)

    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    command("python", "-m", "pip", "install", "--no-compile", *offline, requirement)
    assert command("python", "-c", "import dfs; print(dfs.__file__)").startswith(str(site))
    return command


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_packages_whole_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("[!.]*"))
    source = {str(p.relative_to(ROOT)) for p in files if p.is_file() and p.suffix != ".pyc"}
    assert shipped == source


def test_the_wheel_stores_files_runs_a_job_and_serves_its_dashboard(wheel, tmp_path):
    command = install(wheel, tmp_path)
    (tmp_path / "text").write_text("tea milk tea\nbread milk\ntea bread tea\n")
    decoys = [tmp_path / f"{name}.py" for name in PACKAGES]
    for decoy in decoys:
        decoy.write_text("raise SystemExit('a file of the user was imported')")
    command("dfs", "cluster", "start", "--datanodes", "1", "--port", "0")
    try:
        command("dfs", "put", "text", "/books/text")
        command("mapreduce", "run", "wordcount", "/books", "/counts")
        read = "import fsspec; print(fsspec.filesystem('dfs').read_text('/counts/part-00000'))"
        assert command("python", "-P", "-c", read) == "bread\t2\nmilk\t2\ntea\t4\n\n"

        status = json.loads(command("dfs", "cluster", "status", "--json"))
        with requests.Session() as browser:
            browser.trust_env = False
            token = Path(status["token_file"]).read_text()
            browser.headers["Authorization"] = f"Bearer {token}"
            page = browser.get(f"{status['url']}/ui/").text
            assets = re.findall(r'"(/[^"]*\.(?:css|js|svg))"', page)
            assert "dn1" in page
            assert {Path(asset).suffix for asset in assets} == {".css", ".js", ".svg"}
            assert all(browser.get(status["url"] + asset).ok for asset in assets)
    finally:
        command("dfs", "cluster", "destroy", "--yes")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_git_url_installs_both_commands_and_the_plugin(tmp_path):
    repository = tmp_path / "repository"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, repository / package)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]):
        run(*git, *step, env={"PATH": os.environ["PATH"]})

    command = install(f"git+{repository.as_uri()}", tmp_path)
    assert "version" in command("dfs", "--version")
    assert "wordcount" in command("mapreduce", "examples")
    (tmp_path / "empty").mkdir()
    assert "dfs_cluster" in command("python", "-m", "pytest", "--fixtures", "empty")
