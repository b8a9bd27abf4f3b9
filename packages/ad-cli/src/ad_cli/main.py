"""Parse the command line, run a command, and turn its ending into an exit status."""

import argparse
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from ad_cli import terminal
from ad_cli.commands import detect, list_detectors, rank, score, watch
from ad_cli.deferring import defer_import
from ad_core import RegistryError
from ad_table import InputError

# Each module has add_to(commands), and imports nothing heavy until its command runs.
_COMMANDS = (detect, score, watch, rank, list_detectors)
_USER_MISTAKE = 2


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later option shares it.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(
            f"{terminal.without_passwords(message)}; see `{self.prog} --help`"
        ) from None


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"ad {version('ad-cli')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ad", description="Find the suspicious rows of a table, with reasons.")
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    parser.set_defaults(run=lambda _: parser.print_help())
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    for command in _COMMANDS:
        command.add_to(commands)
    parser.set_defaults(parsers=commands.choices)
    return parser


def main(argv: Sequence[str] | None = None, owns_process: bool = False) -> int:
    """Run one command and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.tell("warning", str(message))
            arguments = build_parser().parse_args(argv)
            parsers = vars(arguments).pop("parsers")
            if "config" in arguments:
                from ad_cli.config import add_config

                add_config(arguments, parsers)
            if owns_process and "file" in arguments:
                _prepare_for_job(on_cluster="scheduler" in arguments)
            return int(arguments.run(arguments) or 0)
    except (InputError, RegistryError) as error:
        terminal.tell("error", str(error))
        return _USER_MISTAKE
    except MemoryError:
        terminal.tell("error", "out of memory; try fewer rows or columns, or another --detector")
        return 1
    except KeyboardInterrupt:
        terminal.tell("stopped", "interrupted")
        return 128 + signal.SIGINT


def _prepare_for_job(on_cluster: bool) -> None:
    # scikit-learn imports these whether or not they are used, which takes a third of a short run.
    defer_import("scipy.stats")
    defer_import("pandas", probed="NA")  # by rapidfuzz
    if on_cluster:  # Dask logs a traceback for what is then reported in one line
        import logging

        logging.disable(logging.ERROR)


def run() -> NoReturn:
    """The entry point: ``main``, and what concerns the whole process."""
    # Importing makes a million objects that live to the end. Searching them for garbage, over and
    # over and once more on exit, would take a fifth of a short run.
    gc.set_threshold(1_000_000)
    # Ending by an exception lets a half-written file be removed.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # it may be unable to encode the user's text
        sys.stdout.reconfigure(errors="backslashreplace")
    status = 0
    try:
        status = main(owns_process=True)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `ad list | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)
