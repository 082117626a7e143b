"""Keep the lines that match a regular expression: a job with no reducer."""

import re

from mapreduce import context

params = {"pattern": r"\bkettle\b"}


def mapper(offset, line):
    if re.search(context.params["pattern"], line):
        yield None, line
