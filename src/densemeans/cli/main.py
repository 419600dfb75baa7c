"""The ``densemeans`` command: its table of subcommands, and how any of them ends."""

import errno
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

from densemeans import __version__
from densemeans.cli.startup import tune_process
from densemeans.cli.terminal import as_flag, printable, sentence
from densemeans.errors import InputError, plain_interrupts, worded

# Each is the Click command of that name in the module of that name in this package.
COMMANDS = [
    "fit",
    "predict",
    "export",
    "stream",
    "compare",
    "segment",
]


class Failure(click.ClickException):
    """One message on standard error, and exit status 2."""

    exit_code = 2


class Commands(click.Group):
    """Loads a subcommand when it is asked for, and turns what it raises into an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"densemeans.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(), plain_interrupts():
                warnings.showwarning = _show_warning
                result = super().invoke(ctx)
            sys.stdout.flush()
        except InputError as error:
            raise Failure(printable(worded([error], as_flag))) from error
        except OSError as error:
            if _is_closed_pipe(error):
                # Python flushes standard output again at exit, and would complain again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                ctx.exit(0)
            where = f"{error.filename}: " if error.filename else ""
            raise Failure(printable(f"{where}{error.strerror or error}")) from error
        except MemoryError as error:
            raise Failure(
                "out of memory; allow the command more, or use fewer columns or clusters"
            ) from error
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        return result


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="densemeans")
def cli() -> None:
    """Cluster tables, streams and images, with the same answer every time."""


def main() -> None:
    """Run the command as a process of its own."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands.
            signal.signal(number, _unwind)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    tune_process()
    cli(prog_name="densemeans")


def _is_closed_pipe(error: OSError) -> bool:
    as_windows_says = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or as_windows_says


def _unwind(number: int, frame: Any) -> NoReturn:
    """Leave by an exception, so that drafts and temporary files are removed."""
    raise SystemExit(128 + number)


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    click.echo(f"Warning: {printable(sentence(str(message)))}", err=True)
