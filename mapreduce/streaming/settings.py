"""Hadoop's `-D` settings: their old names, their types, and those that cannot be honoured."""

import os
import re
from collections.abc import Iterable, Mapping

from dfs.errors import InvalidError

REDUCERS = "mapreduce.job.reduces"
KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
PARTITIONER = "mapred.partitioner.class"
PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options"
INPUT_SEPARATOR = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
MIN_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
MAX_SPLIT = "mapreduce.input.fileinputformat.split.maxsize"

OLD_NAMES = {
    REDUCERS: "mapred.reduce.tasks",
    KEY_SEPARATOR: "map.output.key.field.separator",
    PARTITIONER_OPTIONS: "mapred.text.key.partitioner.options",
    COMPARATOR: "mapred.output.key.comparator.class",
    COMPARATOR_OPTIONS: "mapred.text.key.comparator.options",
    INPUT_SEPARATOR: "key.value.separator.in.input.line",
    OUTPUT_SEPARATOR: "mapred.textoutputformat.separator",
    COMPRESS: "mapred.output.compress",
    f"{COMPRESS}.codec": "mapred.output.compression.codec",
    RECURSIVE: "mapred.input.dir.recursive",
    MIN_SPLIT: "mapred.min.split.size",
    MAX_SPLIT: "mapred.max.split.size",
    "mapreduce.job.cache.archives": "mapred.cache.archives",
    "mapreduce.job.cache.files": "mapred.cache.files",
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.job.maps": "mapred.map.tasks",
    "mapreduce.job.name": "mapred.job.name",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.map.input.length": "map.input.length",
    "mapreduce.map.input.start": "map.input.start",
    "mapreduce.map.maxattempts": "mapred.map.max.attempts",
    "mapreduce.map.speculative": "mapred.map.tasks.speculative.execution",
    "mapreduce.output.fileoutputformat.outputdir": "mapred.output.dir",
    "mapreduce.reduce.maxattempts": "mapred.reduce.max.attempts",
    "mapreduce.reduce.speculative": "mapred.reduce.tasks.speculative.execution",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
    "mapreduce.task.timeout": "mapred.task.timeout",
}
NEW_NAMES = {old: new for new, old in OLD_NAMES.items()}

# Settings that would change the result: a pattern for the name, the values that change nothing,
# and what to do instead.
UNSUPPORTED = [
    (r"stream\.(map|reduce)\.(input|output)", ["text"], "Scripts read and write lines of text."),
    (r"stream\..*\.class|stream\.recordreader\..*", [], "Scripts read and write lines of text."),
    (r"stream\.\w+\.streamprocessor", [], "Use -mapper, -combiner and -reducer."),
    (
        r"mapreduce\.job\.(output|combiner)\.group\.comparator\.class"
        r"|mapred\.(output\.value\.groupfn|combiner\.group\.comparator)\.class",
        [],
        "The reducer script can group by part of the key itself.",
    ),
    (
        r"mapreduce\.job\.(map|combine|reduce|partitioner|inputformat|outputformat)\.class"
        r"|mapred\.(mapper|combiner|reducer|map\.runner|(in|out)put\.format|output\.committer)\.class",
        [],
        "Java classes cannot run here. Use the command's flags.",
    ),
    (r"(mapreduce|mapred)\.input\.pathFilter\.class", [], "Choose files with a glob."),
    (r"textinputformat\.record\.delimiter", ["\n"], "Records are lines."),
    (
        r"mapreduce\.input\.linerecordreader\.line\.maxlength|mapred\.linerecordreader\.maxlength",
        [],
        "Let the mapper drop long lines.",
    ),
    (
        r"mapreduce\.(map|reduce)\.(failures\.maxpercent|skip\.max(records|groups))"
        r"|mapred\.(max\.\w+\.failures\.percent|skip\.\w+\.max\.skip\.\w+)",
        ["0"],
        "Let the script skip what it cannot handle.",
    ),
    (r"mapreduce\.(map|reduce)\.env(\..+)?|mapred\.(\w+\.)?child\.env", [], "Use -cmdenv."),
    (r"(mapreduce\.)?aggregate\.max\.num\.unique\.values", [], "Every value is counted."),
    (r"fs\.defaultFS|fs\.default\.name", [], "Choose the storage with -r, DFS_URL or full URLs."),
]


class Settings(dict[str, str]):
    """By their present names. Of two values for one setting, the later holds."""

    def __init__(self, pairs: Iterable[tuple[str, object]] = ()) -> None:
        for name, given in pairs:
            value = str(given)
            for pattern, harmless, advice in UNSUPPORTED:
                if re.fullmatch(pattern, name) and value not in harmless:
                    raise InvalidError(f"The setting {name}={value} is not supported. {advice}")
            self[NEW_NAMES.get(name, name)] = value

    def number(self, name: str, default: int, least: int = 0) -> int:
        text = self.get(name, str(default)).strip()
        if not re.fullmatch(r"[0-9]{1,19}", text) or int(text) < least:
            raise InvalidError(f"{name} must be a whole number of at least {least}, not {text!r}.")
        return int(text)

    def flag(self, name: str, default: bool) -> bool:
        text = self.get(name, str(default)).strip().lower()
        if text not in ("true", "false"):
            raise InvalidError(f"{name} must be true or false, not {self[name]!r}.")
        return text == "true"

    def separator(self, name: str) -> bytes:
        """One that lines are cut at."""
        text = self.get(name, "\t")
        if not text or "\n" in text or "\r" in text:
            raise InvalidError(f"{name} must be text within a line, not {text!r}.")
        return os.fsencode(text)

    def joiner(self, name: str) -> bytes:
        """A separator that is only written, and so may be empty."""
        return os.fsencode(self.get(name, "\t"))


def exported(settings: Mapping[str, object]) -> dict[str, str]:
    """As environment variables, under their old names too."""
    return {
        re.sub(r"[^A-Za-z0-9]", "_", alias): str(value)
        for name, value in settings.items()
        for alias in (name, OLD_NAMES.get(name, name))
    }
