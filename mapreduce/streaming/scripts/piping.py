"""Pass bytes through a script. One thread serves all three pipes, so none can block another."""

import fcntl
import os
import selectors
import shlex
import signal
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from subprocess import Popen
from typing import IO, TYPE_CHECKING, cast

from mapreduce.formats.base import MAX_RECORD_BYTES
from mapreduce.protocol import Fault, Position, TaskError
from mapreduce.streaming.scripts.launching import LaunchError, launch
from mapreduce.streaming.scripts.reporter import Reporter
from mapreduce.streaming.scripts.script import Script
from mapreduce.streaming.scripts.surroundings import environment_of, working_folder

if TYPE_CHECKING:
    from mapreduce.engine.task import Task

PIPE_BYTES = 1 << 20
# After a turn that moved less than a full pipe would hold, let more gather. Waking for each of a
# script's writes costs more than the data does.
TRICKLE_BYTES = 16 << 10
GATHER_S = 0.001
PHASES = {"mapper": "map", "combiner": "combine", "partitioner": "partition", "reducer": "reduce"}
SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>"}


def pipe_through(
    script: Script,
    blocks: Iterable[bytes],
    task: "Task",
    url: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> Iterator[bytes]:
    """What one process prints for `blocks`, which come from `url`, in batches of whole lines."""

    def fault(problem: str, stderr: str = "", retry: bool = False) -> TaskError:
        message = f"The {script.role} `{shlex.join(script.words)}` {problem}"
        return TaskError(Fault(PHASES[script.role], message, stderr, Position(url), retry))

    folder, reporter = working_folder(script, task), Reporter(script.reporter_prefix, task)
    try:
        process = launch(script.words, folder, environment_of(script, task, settings or {}))
    except LaunchError as error:
        raise fault(f"cannot start: {error}") from None
    with process:
        try:
            printed = _exchange(process, iter(blocks), reporter, task)
            yield from _whole_lines(printed, task.batch_bytes)
            status = process.wait()
        except OverflowError:
            limit = f"{MAX_RECORD_BYTES >> 20} MiB"
            raise fault(f"printed a line of more than {limit}, the limit for a record.") from None
        finally:
            process.kill()
            reporter.finish()
    if status and not script.may_fail:
        stderr = reporter.tail.replace(f"{task.folder}/", "")
        raise fault(_describe_exit(script, status, stderr), stderr, retry=True)


def _exchange(
    process: Popen[bytes], blocks: Iterator[bytes], reporter: Reporter, task: "Task"
) -> Iterator[bytes]:
    pipes = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
    stdin, stdout, _ = pipes
    unsent = memoryview(b"")
    with selectors.PollSelector() as selector:
        for pipe in pipes:
            os.set_blocking(pipe.fileno(), False)
            with suppress(AttributeError, OSError):  # only Linux can, and only up to a quota
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            events = selectors.EVENT_WRITE if pipe is stdin else selectors.EVENT_READ
            selector.register(pipe, events, pipe)
        while selector.get_map():
            moved_bytes = 0
            for key, _events in selector.select():
                if key.data is stdin:
                    unsent = unsent or memoryview(next(filter(None, blocks), b""))
                    count = _send(key.fd, unsent)
                    unsent = unsent[count:]
                    moved_bytes += TRICKLE_BYTES  # never keep a script waiting for input
                else:
                    count = len(data := os.read(key.fd, PIPE_BYTES))
                    moved_bytes += count or TRICKLE_BYTES
                    if key.data is stdout:
                        yield data
                    else:
                        reporter.feed(data)
                if not count:
                    selector.unregister(key.data)
                    key.data.close()
            task.report()
            if moved_bytes < TRICKLE_BYTES:
                time.sleep(GATHER_S)
    for _block in blocks:  # what the script left unread still counts as input
        pass


def _send(pipe: int, data: memoryview) -> int:
    """0 once there is no more to send, or the script has stopped reading, as `head` does."""
    try:
        return os.write(pipe, data)
    except BrokenPipeError:
        return 0


def _whole_lines(printed: Iterator[bytes], batch_bytes: int) -> Iterator[bytes]:
    """Only the last batch may lack a line end. A CRLF is never cut in two."""
    held = bytearray()
    searched = 0
    for data in printed:
        held += data
        if len(held) >= batch_bytes:
            ended = max(held.rfind(b"\n", searched), held.rfind(b"\r", searched, -1)) + 1
            if ended:
                yield bytes(memoryview(held)[:ended])
                del held[:ended]
            elif len(held) > MAX_RECORD_BYTES + 1:
                raise OverflowError
            searched = max(0, len(held) - 1)
    if held:
        yield bytes(held)


def _describe_exit(script: Script, status: int, stderr: str) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})."
    ending = f"exited with status {status}."
    if SHELL_WORDS.intersection(script.words):
        return f"{ending} No shell reads the command: for pipes, write sh -c '...'."
    if not stderr and script.exports_task:
        return f"{ending} If that is no failure, pass -D stream.non.zero.exit.is.failure=false."
    return ending
