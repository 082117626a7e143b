"""The small syntaxes inside Hadoop's command line."""

import re
from collections.abc import Iterable
from itertools import islice

from dfs.errors import InvalidError
from mapreduce.streaming import settings as names
from mapreduce.streaming.settings import Settings
from mapreduce.streaming.shipping import as_url

MAX_PATHS = 10_000
_OUTER_COMMA = re.compile(r",(?![^{}]*\})")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


def input_paths(lists: Iterable[str]) -> list[str]:
    """Commas separate paths, and `{a,b}` stands for each of its parts."""
    given = [path for text in lists for path in _OUTER_COMMA.split(text)]
    if not all(given):
        raise InvalidError("-input holds an empty path. Look for a stray comma.")
    paths = list(islice((path for text in given for path in _expand(text)), MAX_PATHS + 1))
    if len(paths) > MAX_PATHS:
        raise InvalidError(f"-input names more than {MAX_PATHS:,} paths. Use a folder or a glob.")
    return list(map(as_url, paths))


def _expand(path: str) -> Iterable[str]:
    if (choice := _CHOICE.search(path)) is None:
        yield path
        return
    for part in choice[1].split(","):
        yield from _expand(path[: choice.start()] + part + path[choice.end() :])


def assignments(texts: Iterable[str], flag: str) -> list[tuple[str, str]]:
    pairs = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise InvalidError(f"{flag} takes NAME=VALUE, not {text!r}.")
        pairs.append((name, value))
    return pairs


def read_configuration(path: str) -> list[tuple[str, str]]:
    """The properties in one of Hadoop's XML files."""
    from xml.etree import ElementTree

    try:
        properties = ElementTree.parse(path).iter("property")
    except ElementTree.ParseError as error:
        raise InvalidError(f"-conf {path} is not valid XML: {error}.") from None
    return [(p.findtext("name", "").strip(), p.findtext("value", "")) for p in properties]


def idle_settings(conf: Settings, partitioner: str | None) -> list[str]:
    """Warnings about settings that do nothing, in Hadoop too, until their class is chosen."""
    warnings = []
    if names.COMPARATOR_OPTIONS in conf and names.COMPARATOR not in conf:
        warnings.append(
            f"{names.COMPARATOR_OPTIONS} has no effect without "
            f"-D {names.COMPARATOR}=KeyFieldBasedComparator."
        )
    if names.PARTITIONER_OPTIONS in conf and not (partitioner or names.PARTITIONER in conf):
        warnings.append(
            f"{names.PARTITIONER_OPTIONS} has no effect without "
            "-partitioner KeyFieldBasedPartitioner."
        )
    return warnings
