"""`Job`: steps and options, and how they become what a runner takes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from copy import copy
from dataclasses import fields, replace
from functools import partial
from typing import Any

from dfs.errors import InvalidError
from mapreduce import protocol
from mapreduce.api.bundle import JobFile, Program, pack
from mapreduce.api.options import OPTION_NAMES, Input, Options, PathLike, refuse_unknown
from mapreduce.api.phases import Mapper, Reducer
from mapreduce.api.steps import Loop, PairFunction, Step
from mapreduce.formats import OutputFormat
from mapreduce.runners import get_runner
from mapreduce.runners.base import Runner
from mapreduce.runners.handle import JobHandle

Inputs = PathLike | Input | Sequence[PathLike | Input]

STEP_NAMES = [option.name for option in fields(Step)]
LOADING_FILE = ContextVar("loading_file", default=False)


class Job:
    """A MapReduce job: `Job(mapper, reducer, combiner=reducer).run("/books", "/counts")`.

    Keywords are the fields of `Step`, for the first step, and of `Options`, for the whole job.
    For a chain give `steps`, or call `then`.
    """

    def __init__(
        self,
        mapper: PairFunction | Mapper | None = None,
        reducer: PairFunction | Reducer | None = None,
        *,
        steps: Sequence[Step | Loop] | None = None,
        **keywords: Any,
    ) -> None:
        refuse_unknown(keywords, STEP_NAMES + OPTION_NAMES)
        first = Step(mapper, reducer, **{k: v for k, v in keywords.items() if k in STEP_NAMES})
        if steps is not None and first != Step():
            raise InvalidError("Give a job `steps`, or the parts of one step, but not both.")
        self.steps = _checked([first] if steps is None else steps)
        self.options = Options().updated({k: v for k, v in keywords.items() if k in OPTION_NAMES})
        self._declared_params = frozenset(self.options.params)
        self.file: JobFile | None = None  # where the steps came from, while they are unchanged

    def then(
        self,
        mapper: PairFunction | Step | Loop | None = None,
        reducer: PairFunction | None = None,
        **keywords: Any,
    ) -> "Job":
        """A longer job. Takes a `Step`, a `Loop`, or the arguments of a `Step`."""
        refuse_unknown(keywords, STEP_NAMES)
        if not isinstance(mapper, Step | Loop):
            mapper = Step(mapper, reducer, **keywords)
        elif reducer or keywords:
            raise InvalidError("Give `then` a step, or the parts of one, but not both.")
        longer = copy(self)
        if self.file:  # its top level, which may have read them, does not travel with a chain
            longer._declared_params |= frozenset(self.file.params)
        longer.steps, longer.file = _checked([*self.steps, mapper]), None
        return longer

    def run(
        self, inputs: Inputs, output: PathLike, runner: str | Runner = "cluster", **options: Any
    ) -> JobHandle:
        """Run the job to its end, or raise `JobError`. Takes `reducers` and any of `Options`."""
        return self.submit(inputs, output, runner, **options).wait()

    def submit(
        self, inputs: Inputs, output: PathLike, runner: str | Runner = "cluster", **options: Any
    ) -> JobHandle:
        """Start the job and return at once."""
        if LOADING_FILE.get():
            raise InvalidError(
                "A job file cannot run a job as it loads, since each task loads it too. "
                'Put this call under `if __name__ == "__main__":`.'
            )
        runner = get_runner(runner)
        program, bundle = self._packed(inputs, options)
        job_id = runner.submit(self._spec(program, output, runner.url), bundle)
        return JobHandle(runner, job_id, partial(_read_parts, program.options.writer()))

    def compile(
        self, inputs: Inputs, output: PathLike, url: Callable[[str], str], **options: Any
    ) -> tuple[protocol.JobSpec, bytes]:
        """The spec for a scheduler and the bundle for its tasks. `url` resolves paths."""
        program, bundle = self._packed(inputs, options)
        return self._spec(program, output, url), bundle

    def program(self, inputs: Inputs, reducers: int | None = None, **options: Any) -> Program:
        """The job as it would run on these inputs."""
        job = self._given(options.get("params"))
        listed = [inputs] if isinstance(inputs, str | os.PathLike | Input) else inputs
        sources = [source if isinstance(source, Input) else Input(source) for source in listed]
        if not sources:
            raise InvalidError("The job has no input. Name a file, a folder or a glob.")
        first = job.steps[0]
        if any(source.mapper for source in sources) and (
            isinstance(first, Loop) or first.batch_mapper or isinstance(first.mapper, Mapper)
        ):
            raise InvalidError("An input has its own mapper only if the job starts per record.")
        return Program(job.steps, sources, job.options.updated(options), reducers)

    def _packed(self, inputs: Inputs, options: dict[str, Any]) -> tuple[Program, bytes]:
        job = self._given(options.get("params"))
        program = job.program(inputs, **options)
        return program, pack(program, job.file, job._declared_params)

    def _given(self, params: object) -> "Job":
        """The top level of a job file may read parameters, so it runs again for new ones."""
        from mapreduce.api.loading import load_file

        if self.file is None or not isinstance(params, Mapping):
            return self
        known = self.file.params
        if all(name in known and known[name] is value for name, value in params.items()):
            return self
        return load_file(replace(self.file, params={**known, **params}))

    @staticmethod
    def _spec(program: Program, output: PathLike, url: Callable[[str], str]) -> protocol.JobSpec:
        options, plan = program.options, program.plan()
        return protocol.JobSpec(
            name=options.name,
            inputs=[
                protocol.Input(
                    [url(os.fspath(source.path))],
                    options.reader(source).splittable,
                    source.recursive or options.recursive,
                )
                for source in program.inputs
            ],
            output=url(os.fspath(output)),
            stages=[work.stage for work in plan.works],
            loops=plan.loops,
            overwrite=options.overwrite,
            split_bytes=options.split_bytes,
            memory_bytes=options.memory_bytes,
            task_timeout_s=options.task_timeout_s,
            max_attempts=options.max_attempts,
            max_skipped_records=options.max_skipped_records,
            success_marker=options.success_marker,
            backups=options.backups,
        )


def _checked(steps: Sequence[Step | Loop]) -> tuple[Step | Loop, ...]:
    if not (isinstance(steps, list | tuple) and steps) or not all(
        isinstance(step, Step | Loop) for step in steps
    ):
        raise InvalidError(f"`steps` must be a list of Step and Loop, not {steps!r:.200}.")
    for index, item in enumerate(steps):
        later = item.steps if isinstance(item, Loop) else [item] if index else []
        if any(step.mappers for step in later):
            raise InvalidError("Only the first step reads files, so only it can have `mappers`.")
    return tuple(steps)


def _read_parts(output_format: OutputFormat, url: str) -> Iterator[tuple[Any, Any]]:
    from mapreduce.urls import open_url

    filesystem, folder = open_url(url)
    for path in sorted(filesystem.ls(folder, detail=False)):
        if path.rpartition("/")[2].startswith("part-"):
            with filesystem.open(path, "rb") as file:
                yield from output_format.read_back(file, path)
