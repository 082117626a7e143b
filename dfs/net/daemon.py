"""The life of a daemon's process: its lock, its log, its threads and its end.

Daemons are crash-only. Whatever they acknowledge is already durable, so stopping is exiting.
"""

import argparse
import gc
import logging
import logging.handlers
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from dfs.errors import DfsError
from dfs.home import Home
from dfs.net.site import Role, Site, host_site, local_site

log = logging.getLogger(__name__)


def run_daemon(role: Role, serve: Callable[[Site], None]) -> NoReturn:
    parser = argparse.ArgumentParser(role)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("home", nargs="?", type=Home.find, help="a local cluster's folder")
    where.add_argument("--file", type=Path, help="the YAML file of a daemon on its own host")
    parser.add_argument("node", nargs="?", help="a local DataNode's id")
    parser.add_argument("--lifeline", type=int, help="a pipe: exit when its other end closes")
    given = parser.parse_args()
    _prepare_process(given.lifeline)
    try:
        site = host_site(given.file, role) if given.file else local_site(given.home, given.node)
        site.folder.lock()
        _start_log(site)
        serve(site)
    except (DfsError, OSError) as error:
        die(str(error))
    except Exception as error:
        log.exception("The daemon failed")
        die(repr(error))
    os._exit(0)


def _prepare_process(lifeline: int | None) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    if lifeline is not None:
        os.set_inheritable(lifeline, False)
        spawn("lifeline", lambda: (os.read(lifeline, 1), os._exit(0)))
    sys.setswitchinterval(0.001)  # a long request must not hold up the short ones
    gc.set_threshold(50_000)  # a large block map is slow to scan, and holds little garbage
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard)), hard))


def _start_log(site: Site) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if site.is_local:
        handler = logging.handlers.RotatingFileHandler(site.folder.log_file, "a", 4 << 20, 1)
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler]
    )
    if not site.is_local and not site.tls:
        log.warning(
            "`insecure` is set: the token and all data cross the network in the clear, "
            "and whoever reads the token can run code here."
        )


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
        if any(isinstance(each, logging.FileHandler) for each in logging.getLogger().handlers):
            log.critical("%s", reason)
        print(reason, file=sys.stderr, flush=True)
    finally:
        os._exit(1)
