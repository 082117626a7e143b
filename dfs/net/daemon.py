"""The life of a daemon's process: its lock, its log, its threads and its end.

Daemons are crash-only. Whatever they acknowledge is already durable, so stopping is exiting.
"""

import argparse
import logging
import logging.handlers
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from dfs.errors import DfsError
from dfs.home import DaemonFolder, Home

log = logging.getLogger(__name__)


def argument_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(name)
    parser.add_argument("home", type=Home.find)
    parser.add_argument("--lifeline", type=int, help="a pipe: exit when its other end closes")
    return parser


def run_daemon(folder: DaemonFolder, serve: Callable[[], None], lifeline: int | None) -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    if lifeline is not None:
        os.set_inheritable(lifeline, False)
        spawn("lifeline", lambda: (os.read(lifeline, 1), os._exit(0)))
    sys.setswitchinterval(0.001)  # a long request must not hold up the short ones
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard)), hard))
    try:
        folder.lock()
        logging.basicConfig(
            level=logging.INFO,
            format="%(asctime)s %(levelname)s %(message)s",
            handlers=[logging.handlers.RotatingFileHandler(folder.log_file, "a", 4 << 20, 1)],
        )
        serve()
    except (DfsError, OSError) as error:
        die(str(error))
    except Exception as error:
        log.exception("The daemon failed")
        die(repr(error))
    os._exit(0)


def spawn(name: str, work: Callable[[], object]) -> None:
    """Start a thread that the daemon cannot do without: if it fails, the process ends."""

    def run() -> None:
        try:
            work()
        except DfsError as error:
            die(str(error))
        except BaseException as error:
            log.exception("The %s thread failed", name)
            die(f"The {name} thread failed: {error!r}")

    threading.Thread(target=run, name=name, daemon=True).start()


def die(reason: str) -> NoReturn:
    try:
        if logging.getLogger().handlers:
            log.critical("%s", reason)
        print(reason, file=sys.stderr, flush=True)
    finally:
        os._exit(1)
