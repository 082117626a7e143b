"""One attempt, from inside its own process."""

import errno
import faulthandler
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy.random

from dfs.errors import DfsError, InvalidError, StorageError, UnavailableError
from mapreduce.engine import run_task
from mapreduce.protocol import Fault, Faulted, Interrupted, Outcome, Position, TaskError
from mapreduce.worker.gauge import encode, read_gauge
from mapreduce.worker.host import FetchError, Host
from mapreduce.worker.orders import AttemptFiles, Order

NODE_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ENFILE)
ORDERS = msgspec.msgpack.Decoder(Order)  # made before any fork, since that takes milliseconds


def run(files: AttemptFiles, host_class: type[Host]) -> None:
    order = ORDERS.decode(files.order.read_bytes())
    _settle_in(order)
    pid = os.getpid()
    outcome: Outcome
    try:
        host = host_class(order)
        os.chdir(host.scratch)
        bundle = Path(order.bundle).read_bytes()
        outcome = host.succeeded(run_task(order.spec, bundle, order.assignment, host))
    except Exception as error:
        reading = read_gauge(files.gauge)
        outcome = outcome_of(error, reading.position if reading else Position())
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):  # job code may have closed it
            stream.flush()
    if os.getpid() == pid:  # and not a fork that job code made
        try:
            files.outcome.write_bytes(encode(outcome))
        except OSError:
            os._exit(os.EX_IOERR)


def _settle_in(order: Order) -> None:
    faulthandler.enable()  # a segfault leaves the Python stack in the log
    numpy.random.seed()  # or every fork would draw the same numbers
    # Line by line, so that what was printed before a crash or a timeout is in the log.
    sys.stdout = open(1, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    if order.environment is not None:
        for name in os.environ.keys() - order.environment.keys():
            del os.environ[name]
        os.environ.update(order.environment.items() - os.environ.items())


def outcome_of(error: Exception, position: Position) -> Outcome:
    """Lay the blame: on the task, on this node, or on the writer of a partition."""
    match error:
        case TaskError():
            return Faulted(error.fault)
        case FetchError():
            return error.outcome
        case StorageError() | UnavailableError():
            return Interrupted(str(error))
        case OSError() if error.errno in NODE_TROUBLE:
            return Interrupted(str(error))
        case DfsError() | OSError():
            retry = not isinstance(error, InvalidError)
            return Faulted(Fault("storage", str(error), position=position, retry=retry))
    stack = "".join(traceback.format_exception(error))
    return Faulted(Fault("engine", f"{type(error).__name__}: {error}", stack, position))
