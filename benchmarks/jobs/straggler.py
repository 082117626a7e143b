"""Word count in which the first attempt to start runs twenty times slower."""

import os
import signal
import time
from contextlib import suppress

from mapreduce import context


def mapper_setup():
    with suppress(FileExistsError):
        os.mkdir(os.path.join(context.params["folder"], "slowed"))
        signal.signal(signal.SIGVTALRM, lambda *_: time.sleep(0.19))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)


def mapper(offset, line):
    for word in line.lower().split():
        yield word, 1


def reducer(word, counts):
    yield word, sum(counts)


combiner = reducer
