"""Turn the flags and settings of Hadoop Streaming into a `Job`."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dfs.errors import InvalidError
from mapreduce.api import Job, Step
from mapreduce.streaming import aggregate
from mapreduce.streaming import settings as names
from mapreduce.streaming.formats import (
    WHOLE_FILE_BYTES,
    LazyScriptOutput,
    ScriptInput,
    ScriptOutput,
)
from mapreduce.streaming.key_specs import KeyFields, KeySpec, parse_specs
from mapreduce.streaming.layouts import Separated
from mapreduce.streaming.phases import (
    HadoopPartitioner,
    LineOrder,
    ScriptCombiner,
    ScriptMapper,
    ScriptReducer,
)
from mapreduce.streaming.scripts.script import Script, split_command
from mapreduce.streaming.settings import Settings, exported
from mapreduce.streaming.shipping import Shipping

HADOOP_PACKAGE = "org.apache.hadoop."
CODECS = {"GzipCodec": "gzip", "BZip2Codec": "bzip2"}
HADOOP_BLOCK_BYTES = 128 << 20
NEVER_S = 1e9
MAX_KEY_FIELDS = 10**9


def streaming_job(
    mapper: str | None = None,
    reducer: str | None = None,
    *,
    combiner: str | None = None,
    partitioner: str | None = None,
    reducers: int | None = None,
    settings: Mapping[str, object] | None = None,
    environment: Mapping[str, str] | None = None,
    files: Sequence[str] = (),
    archives: Sequence[str] = (),
    input_format: str = "TextInputFormat",
    output_format: str = "TextOutputFormat",
    lazy_output: bool = False,
) -> Job:
    """The job that `mapreduce streaming` runs. `settings` holds its `-D` options."""
    conf = Settings((settings or {}).items())
    if reducers is None:
        reducers = conf.number(names.REDUCERS, 1)
    reducers = 0 if reducer == "NONE" else reducers
    shipping = Shipping(
        [*files, *_listed(conf, "mapreduce.job.cache.files")],
        [*archives, *_listed(conf, "mapreduce.job.cache.archives")],
    )
    scripts = _Scripts(conf, environment or {}, shipping)
    mapping = _mapper(scripts.of("mapper", mapper), input_format, conf)
    step = Step(mapping, reducers=0)
    if reducers:
        step = _shuffling_step(mapping, combiner, reducer, scripts)
        step = replace(step, reducers=reducers, partitioner=_partitioner(partitioner, conf))
    return Job(
        steps=[step],
        files=shipping.files,
        output_format=_output(output_format, lazy_output, conf),
        **_options(conf),
    )


@dataclass(frozen=True)
class _Scripts:
    conf: Settings
    environment: Mapping[str, str]
    shipping: Shipping

    def of(self, role: str, command: str | None) -> Script | None:
        """None for a phase that passes its lines on."""
        if command is None:
            return None
        if command.startswith(HADOOP_PACKAGE):
            _class_name(command, f"-{role}", ["IdentityMapper", "IdentityReducer"])
            return None
        return Script(
            role,
            self.shipping.provide(split_command(command, role)),
            exported(self.conf) | dict(self.environment),
            may_fail=not self.conf.flag("stream.non.zero.exit.is.failure", True),
            reporter_prefix=os.fsencode(
                self.conf.get("stream.stderr.reporter.prefix", "reporter:")
            ),
        )


def _class_name(given: str, option: str, supported: Collection[str]) -> str:
    """A class of Hadoop's, in whichever of its packages."""
    name = re.sub(rf"^{re.escape(HADOOP_PACKAGE)}[\w.]*\.", "", given.strip())
    if name not in supported:
        raise InvalidError(
            f"{option} {given} is not supported. Of Hadoop's classes, it takes "
            f"{' and '.join(supported)}."
        )
    return name


def _listed(conf: Settings, name: str) -> list[str]:
    return conf[name].split(",") if conf.get(name) else []


def _output_layout(phase: str, conf: Settings) -> Separated:
    return Separated(
        conf.separator(f"stream.{phase}.output.field.separator"),
        min(conf.number(f"stream.num.{phase}.output.key.fields", 1, least=1), MAX_KEY_FIELDS),
    )


def _mapper(script: Script | None, input_format: str, conf: Settings) -> ScriptMapper:
    mapper = ScriptMapper(script, _output_layout("map", conf))
    formats = ["TextInputFormat", "KeyValueTextInputFormat"]
    is_text = _class_name(input_format, "-inputformat", formats) == "TextInputFormat"
    if conf.flag("stream.map.input.ignoreKey", is_text) != is_text:
        raise InvalidError(
            f"stream.map.input.ignoreKey cannot be {conf['stream.map.input.ignoreKey']} with "
            f"{input_format}. A mapper gets whole lines, without their offsets."
        )
    if is_text:
        return mapper
    cut = Separated(conf.separator(names.INPUT_SEPARATOR)[:1])
    if script is None:
        return replace(mapper, writes=cut)
    return replace(mapper, recut=(cut, Separated(conf.joiner("stream.map.input.field.separator"))))


def _shuffling_step(
    mapping: ScriptMapper, combiner: str | None, reducer: str | None, scripts: _Scripts
) -> Step:
    conf, order = scripts.conf, _order(scripts.conf)
    if reducer and reducer.lower() == "aggregate":
        return Step(mapping, aggregate.reduce, combiner=aggregate.combine, order=order)
    reducing = combining = None
    if script := scripts.of("reducer", reducer):
        reads = Separated(conf.joiner("stream.reduce.input.field.separator"))
        reducing = ScriptReducer(script, reads, _output_layout("reduce", conf))
        mapping = replace(mapping, writes=replace(mapping.writes, folds=True))
    if script := scripts.of("combiner", combiner):
        # Its output is shuffled, so each line must be cut where the mapper's was.
        layout = Separated(conf.separator("stream.reduce.input.field.separator"))
        if (mapped := _output_layout("map", conf)).separator == layout.separator:
            layout = mapped
        combining = ScriptCombiner(script, layout, order)
    return Step(mapping, reducing, combiner=combining, order=order)


def _key_fields(setting: str, conf: Settings) -> KeyFields:
    specs = parse_specs(conf.get(setting, ""), setting)
    return KeyFields(specs, conf.separator(names.KEY_SEPARATOR))


def _order(conf: Settings) -> LineOrder:
    if names.COMPARATOR not in conf:
        return LineOrder()
    _class_name(conf[names.COMPARATOR], names.COMPARATOR, ["KeyFieldBasedComparator"])
    return LineOrder(_key_fields(names.COMPARATOR_OPTIONS, conf))


def _partitioner(given: str | None, conf: Settings) -> HadoopPartitioner:
    given = given or conf.get(names.PARTITIONER, "HashPartitioner")
    if os.path.isfile(given):
        raise InvalidError(f"-partitioner {given} is a script, which only --madoop supports.")
    classes = ["HashPartitioner", "KeyFieldBasedPartitioner"]
    if _class_name(given, "-partitioner", classes) == "HashPartitioner":
        return HadoopPartitioner()
    by = _key_fields(names.PARTITIONER_OPTIONS, conf)
    if "num.key.fields.for.partition" in conf:
        count = min(conf.number("num.key.fields.for.partition", 0), MAX_KEY_FIELDS)
        by = replace(by, specs=(KeySpec(last_field=count),) if count else ())
    return HadoopPartitioner(by)


def _output(given: str, lazy: bool, conf: Settings) -> ScriptOutput:
    _class_name(given, "-outputformat", ["TextOutputFormat"])
    compression = None
    if conf.flag(names.COMPRESS, False):
        codec = conf.get(f"{names.COMPRESS}.codec", "DefaultCodec")
        compression = CODECS[_class_name(codec, f"{names.COMPRESS}.codec", CODECS)]
    kind = LazyScriptOutput if lazy else ScriptOutput
    return kind(conf.joiner(names.OUTPUT_SEPARATOR), compression=compression)


def _options(conf: Settings) -> dict[str, Any]:
    least_bytes, most_bytes = conf.number(names.MIN_SPLIT, 0), conf.number(names.MAX_SPLIT, 0)
    # Asking Hadoop for one map task keeps it from cutting a file anywhere but between blocks.
    usual_bytes = HADOOP_BLOCK_BYTES if conf.get("mapreduce.job.maps") == "1" else WHOLE_FILE_BYTES
    whole_bytes = max(least_bytes, most_bytes or usual_bytes)
    phases = ("mapreduce.map", "mapreduce.reduce")
    attempts = [conf.number(n, 4, least=1) for p in phases if (n := f"{p}.maxattempts") in conf]
    return {
        "name": conf.get("mapreduce.job.name", "streaming").encode(errors="replace").decode(),
        "input_format": ScriptInput(whole_bytes),
        "split_bytes": whole_bytes if whole_bytes != WHOLE_FILE_BYTES else None,
        "recursive": conf.flag(names.RECURSIVE, False),
        "success_marker": conf.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", True),
        "task_timeout_s": conf.number("mapreduce.task.timeout", 600_000) / 1000 or NEVER_S,
        "max_attempts": max(attempts, default=4),
        "backups": all(conf.flag(f"{phase}.speculative", True) for phase in phases),
    }
