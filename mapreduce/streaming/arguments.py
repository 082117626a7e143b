"""The small syntaxes inside Hadoop's command line."""

import re
from collections.abc import Iterable

from dfs.errors import InvalidError
from mapreduce.streaming import settings as names
from mapreduce.streaming.settings import Settings
from mapreduce.streaming.shipping import as_url

_OUTER_COMMA = re.compile(r",(?![^{}]*\})")


def input_paths(lists: Iterable[str]) -> list[str]:
    """Commas separate paths, except within a glob's braces."""
    paths = [path for text in lists for path in _OUTER_COMMA.split(text)]
    if not all(paths):
        raise InvalidError("-input holds an empty path. Look for a stray comma.")
    return list(map(as_url, paths))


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
