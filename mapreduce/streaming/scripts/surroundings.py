"""The folder and the environment that a script finds."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mapreduce.formats import FormatError
from mapreduce.streaming.scripts.script import Script
from mapreduce.streaming.settings import exported

if TYPE_CHECKING:
    from mapreduce.engine.task import Task

ARCHIVES = ".archives"  # among the shipped files: those that are still to be unpacked


def working_folder(script: Script, task: "Task") -> Path:
    if script.folder is not None:
        return Path(script.folder)
    ready = task.host.scratch / "ready-for-scripts"
    if not ready.exists():
        task.folder.mkdir(exist_ok=True)
        with task.blaming("load"):
            for archive in (task.folder / ARCHIVES).glob("*"):
                unpack_archive(archive, task.folder / archive.name)
                task.report()
        # Files travel without their modes, and one script may start another.
        for path in task.folder.rglob("*"):
            if path.is_file() and not path.is_symlink():
                path.chmod(0o700)
        ready.touch()
    return task.folder


def unpack_archive(archive: Path, target: Path) -> None:
    """Nothing is written outside `target`."""
    import tarfile
    import zipfile
    import zlib

    target.mkdir()
    try:
        # Asked first, since a tar file that ends with a zip file looks like one.
        if tarfile.is_tarfile(archive):
            if not hasattr(tarfile, "data_filter"):
                raise tarfile.TarError("before 3.11.4, Python unpacks only zip files safely")
            with tarfile.open(archive) as tar:
                tar.extractall(target, filter="data")
            return
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                if not (target / name).resolve().is_relative_to(target.resolve()):
                    raise zipfile.BadZipFile(f"{name!r} is outside the destination")
            zipped.extractall(target)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise FormatError(
            f"The archive {archive.name} cannot be unpacked: {error}. Give a zip, jar or tar file "
            "whose entries and links stay inside it."
        ) from None


def environment_of(script: Script, task: "Task", settings: Mapping[str, object]) -> dict[str, str]:
    """`settings` are those that hold for this process alone."""
    environment = dict(os.environ)
    # It would cost a Python script a system call for each line, and nobody watches this pipe.
    environment.pop("PYTHONUNBUFFERED", None)
    environment.setdefault("PYTHONHASHSEED", "0")  # so that sets keep their order between runs
    environment |= script.environment
    # Last, so that `python` exists even where only `python3` is installed.
    folders = [environment.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    environment["PATH"] = os.pathsep.join(folders)
    if script.exports_task:
        assignment, reduces = task.assignment, script.role == "reducer"
        environment |= exported(
            {
                "mapreduce.job.id": assignment.job_id,
                "mapreduce.job.name": task.spec.name,
                "mapreduce.job.reduces": assignment.tasks if reduces else assignment.partitions,
                "mapreduce.task.id": assignment.attempt_id.rpartition("-")[0],
                "mapreduce.task.attempt.id": assignment.attempt_id,
                "mapreduce.task.partition": assignment.task,
                "mapreduce.task.ismap": "false" if reduces else "true",
                "mapreduce.output.fileoutputformat.outputdir": task.spec.output,
                **settings,
            }
        )
    return environment
