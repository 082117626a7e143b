"""Running the shipped examples on their sample input."""

from pathlib import Path

from mapreduce import load_job
from mapreduce.examples import find


def sample(name, folder):
    """Write an example's input. Returns the job's input path and any options that it needs."""
    find(name).make_input(folder)
    if name == "map_join":
        return folder / "orders.csv", {"files": [folder / "customers.csv"]}
    return (folder / "*" / "*.gz" if name == "sessions" else folder), {}


def run_example(name, folder, runner="local", params=None, **options):
    """Input goes in `folder`, and output beside it. Returns the finished job."""
    source, needed = sample(name, folder / "in")
    output = folder / f"out-{len(list(folder.iterdir()))}"
    job = load_job(name, params)
    return job.run(f"file://{source}", f"file://{output}", runner, **needed, **options)


def files_of(job):
    """The bytes of each output file of a job that wrote to disk."""
    folder = Path(job.output.removeprefix("file://"))
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def lines_of(job):
    return b"".join(files_of(job).values()).decode().splitlines()
