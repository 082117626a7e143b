"""What a job reads, and the options that hold for all of its steps."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any, Self

from dfs.errors import InvalidError
from mapreduce import formats
from mapreduce.api.steps import PairFunction, require_count, require_flags
from mapreduce.formats import InputFormat, OutputFormat

PathLike = str | os.PathLike[str]

MIN_MEMORY_BYTES = 1 << 10
OUTPUT_NAME = re.compile(r"(?!part-)[A-Za-z0-9][A-Za-z0-9_=-]{0,99}")
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Input:
    """A file, folder or glob with a mapper or a format of its own."""

    path: PathLike
    mapper: PairFunction | None = None
    _: KW_ONLY
    format: str | InputFormat | None = None
    recursive: bool = False


@dataclass(frozen=True, kw_only=True)
class Options:
    """Given to `Job`, at the top of a job file, or to `run`, which has the last word."""

    name: str = "job"
    input_format: str | InputFormat = "lines"
    encoding: str | None = None
    errors: str | None = None
    recursive: bool = False
    output_format: str | OutputFormat = "text"
    compression: str | None = None
    named_outputs: Mapping[str, str | OutputFormat] = field(default_factory=dict)
    overwrite: bool = False
    success_marker: bool = True
    # Side files and folders: their paths, or a mapping from the name that tasks see to the path.
    files: Sequence[PathLike] | Mapping[str, PathLike] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    split_bytes: int | None = None
    memory_bytes: int = 512 << 20
    task_timeout_s: float = 120
    max_attempts: int = 4
    max_skipped_records: int = 0
    backups: bool = True  # whether a slow task may get a second attempt beside the first

    def __post_init__(self) -> None:
        require_count("memory_bytes", self.memory_bytes, MIN_MEMORY_BYTES)
        require_flags(self, "recursive", "overwrite", "success_marker", "backups")
        require_count("max_attempts", self.max_attempts, 1)
        require_count("max_skipped_records", self.max_skipped_records, 0)
        if self.split_bytes is not None:
            require_count("split_bytes", self.split_bytes, 1)
        if not (isinstance(self.task_timeout_s, int | float) and self.task_timeout_s > 0):
            raise InvalidError(f"`task_timeout_s` must be above 0, not {self.task_timeout_s!r}.")
        if not isinstance(self.files, list | tuple | Mapping):
            raise InvalidError(f"`files` must be a list of paths, not {self.files!r}.")
        for name in ("params", "named_outputs"):
            if not isinstance(getattr(self, name), Mapping):
                raise InvalidError(f"`{name}` must be a dict, not {getattr(self, name)!r}.")
        for name in self.named_outputs:
            if not OUTPUT_NAME.fullmatch(name):
                raise InvalidError(
                    f"{name!r} cannot name an output. Start with a letter or a digit (but not "
                    "with part-), and go on with those, _, = and -."
                )
            self.writer(name)
        self.writer()
        self.reader(Input(""))

    @property
    def side_files(self) -> dict[str, str]:
        """Each side file's path, by the name that tasks see."""
        if isinstance(self.files, Mapping):
            return {name: os.fspath(path) for name, path in self.files.items()}
        named: dict[str, str] = {}
        for path in [os.fspath(file) for file in self.files]:
            name = os.path.basename(os.path.normpath(path))
            if named.setdefault(name, path) != path:
                raise InvalidError(
                    f"The side files {named[name]} and {path} have the same name. "
                    'Name them, as in files={"first": ..., "second": ...}.'
                )
        return named

    def reader(self, source: Input) -> InputFormat:
        chosen = formats.input_format(source.format or self.input_format)
        return chosen.with_decoding(self.encoding, self.errors)

    def writer(self, named_output: str | None = None) -> OutputFormat:
        choice = self.output_format if named_output is None else self.named_outputs[named_output]
        chosen = formats.output_format(choice)
        return replace(chosen, compression=self.compression) if self.compression else chosen

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """None changes nothing. Parameters and side files add to those already there."""
        changes = {name: value for name, value in changes.items() if value is not None}
        refuse_unknown(changes, OPTION_NAMES)
        updated = replace(self, **changes)
        params = {
            name: _like(self.params.get(name), name, value)
            for name, value in updated.params.items()
        }
        return replace(
            updated, params={**self.params, **params}, files=self.side_files | updated.side_files
        )


OPTION_NAMES = [option.name for option in fields(Options)]


def refuse_unknown(given: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            guesses = get_close_matches(name, known, 1)
            hint = f"Did you mean `{guesses[0]}`?" if guesses else f"Use {', '.join(known)}."
            raise InvalidError(f"There is no option `{name}` here. {hint}")


def _like(default: object, name: str, value: object) -> object:
    """Text from the command line takes the type of the parameter's default."""
    if not isinstance(value, str) or not isinstance(default, int | float):
        return value
    try:
        return BOOLEANS[value.lower()] if isinstance(default, bool) else type(default)(value)
    except (KeyError, ValueError):
        raise InvalidError(
            f"The parameter {name} must be of type {type(default).__name__}, like its default "
            f"{default!r}, not {value!r}."
        ) from None
