"""Keep the lines that match a regular expression: a job with no reducer."""

import re
from collections.abc import Iterator

from mapreduce import context

params = {"pattern": r"\bkettle\b"}


def mapper(offset: int, line: str) -> Iterator[tuple[None, str]]:
    if re.search(context.params["pattern"], line):
        yield None, line
