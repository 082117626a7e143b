"""What both commands share: safe text, readable sizes, quick starts and one-line failures."""

import gc
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import click
import msgspec

from dfs.errors import DfsError

# Controls, the marks that reorder text, line separators, and bytes that were not UTF-8.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape(text: str, *, keep: str = "") -> str:
    """Text that cannot drive a terminal. For a log or a traceback, `keep` newlines and tabs."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def human_size(size_bytes: float) -> str:
    """`512 B`, `3.8 KiB`, `64.0 MiB`."""
    if size_bytes < 1024:
        return f"{size_bytes:.0f} B"
    for prefix in "KMGTPE":
        size_bytes /= 1024
        shown = f"{size_bytes:.1f} {prefix}iB"
        if round(size_bytes, 1) < 1024:
            break
    return shown


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(line: str) -> None:
    """One line of results."""
    print(escape(line))


def say_all(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{escape(line)}\n" for line in lines)


def warn(line: str) -> None:
    """One line that is not a result."""
    sys.stdout.flush()
    print(escape(line), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    print(_UNSAFE.sub(lambda match: "\n" if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text))


def say_table(rows: Iterable[Sequence[object]], *, right: Collection[int] = ()) -> None:
    """Aligned columns. Those whose numbers are in `right` are aligned to the right."""
    cells = [[escape(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            cell.rjust(widths[n]) if n in right else cell.ljust(widths[n] * (n < len(row) - 1))
            for n, cell in enumerate(row)
        ]
        print("  ".join(padded))


class LazyGroup(click.Group):
    """Imports a command's module only to run it. `lazy` maps names to `module:attribute`."""

    def __init__(self, *args: Any, lazy: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lazy = lazy or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self.lazy})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.lazy:
            return self.commands.get(cmd_name)
        module, attribute = self.lazy[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(module), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """click would cut each summary off at the end of its line."""
        found = ((name, self.get_command(ctx, name)) for name in self.list_commands(ctx))
        rows = [(n, each.get_short_help_str(200)) for n, each in found if each and not each.hidden]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which reads as a failure
            ctx.exit(128 + signal.SIGPIPE)


def describe(error: BaseException) -> str:
    """An error's message, without Python's `[Errno 2]`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return re.sub(r"\s*\n\s*", " ", str(error)) or type(error).__name__


def invoke(
    command: click.Command, name: str, args: Sequence[str] | None = None, *, usage_status: int = 2
) -> int:
    """Run a command and return its exit status. A failure is one line on stderr.

    `sys.exit` and `click.exceptions.Exit` choose the status. Ctrl-C and a closed pipe are quiet.
    """
    try:
        try:
            status = command.main(args, name, standalone_mode=False)
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            raise
        return stop.code or 0
    except (click.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return usage_status
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else name
        return _fail(f"{path}: {error.format_message()} See `{path} --help`.", usage_status)
    except click.ClickException as error:
        return _fail(f"{name}: {error.format_message()}", error.exit_code)
    except (DfsError, OSError) as error:
        return _fail(f"{name}: {describe(error)}", 1)
    return status if isinstance(status, int) else 0


def run(command: click.Command, name: str, *, usage_status: int = 2) -> NoReturn:
    """The whole of a program's `main`."""
    # Unwinding, as for Ctrl-C, removes partial files and stops what the command started.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may not have every character
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    status = invoke(command, name, usage_status=usage_status)
    gc.freeze()  # nor is it worth a search on the way out
    if status:
        with suppress(OSError):  # or Python would report a failed write again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)


def _fail(line: str, status: int) -> int:
    print(escape(line), file=sys.stderr)
    return status
