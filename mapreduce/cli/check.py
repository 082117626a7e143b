"""`mapreduce check`."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dfs import terminal
from dfs.errors import InvalidError
from mapreduce.protocol import Fault
from mapreduce.tools import command

if TYPE_CHECKING:
    from mapreduce.tools.check.experiments import Finding

ITEMS_SHOWN = 12


@click.command(short_help="Find bugs in a job that hide on small input.")
@command.job_and_input
def check(**job: Any) -> int:
    """Look for what would make the answer of JOB depend on how it is run.

    Runs a sample of INPUT under different splits, orders and combiner passes. Exits with 1 if
    it finds something. Nothing is written.
    """
    command.hash_as_workers_do()
    from mapreduce.tools.check.experiments import examine
    from mapreduce.tools.check.lab import Lab
    from mapreduce.tools.check.sample import Sample

    with (
        command.rehearsal_of(**job) as rehearsal,
        open(os.devnull, "w") as nowhere,
        command.printing_to(nowhere),
    ):
        sample = Sample(rehearsal)
        reports = [
            list(_lines(finding, step.number))
            for step in sample.steps
            for finding in examine(Lab(rehearsal, step))
        ]
    for number, lines in enumerate(reports):
        terminal.say_all([""] * (number > 0) + lines)
    if sample.fault:
        command.show_fault(sample.fault)
    if reports or sample.fault:
        return 1
    if not any(step.records for step in sample.steps):
        raise InvalidError("The input has no records, so nothing was checked.")
    terminal.say(f"No problem found in a sample of {terminal.plural(sample.records, 'record')}.")
    return 0


def _lines(finding: "Finding", step_number: str) -> Iterator[str]:
    from mapreduce.tools.page import WIDTH, Box

    step = f" of step {step_number}" if step_number else ""
    yield f"The {finding.phase}{step} {finding.problem}."
    margin = max(len(label) for label, _ in finding.rows) + 5
    for label, outcome in finding.rows:
        box = Box(ITEMS_SHOWN, flows=True)
        if isinstance(outcome, Fault):
            box.add_text(f"fails in {outcome.phase}: {outcome.message}")
        else:
            box.add(outcome)
        for row, line in enumerate(box.lines(WIDTH - margin) or ["(nothing)"]):
            yield f"   {'' if row else label}".ljust(margin) + line
    yield finding.remedy
