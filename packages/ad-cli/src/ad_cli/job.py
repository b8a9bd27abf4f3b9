"""What ``detect`` and ``score`` need to run unattended: ``--json`` and ``--fail-on``."""

import argparse
import sys
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING

from ad_cli.terminal import tell
from ad_table import InputError, counted

if TYPE_CHECKING:
    from ad_table import Result

#: The exit status when ``--fail-on`` is met.
FOUND = 3


def add_job_options(parser: argparse.ArgumentParser, *conditions: str) -> None:
    add = parser.add_argument_group("running unattended").add_argument
    add("--config", metavar="FILE", help="a TOML file of these options; the command line wins")
    add("--json", action="store_true", help="print the summary, problems and events as JSON")
    add(
        "--fail-on",
        action="append",
        choices=conditions,
        help=f"exit with status {FOUND} if there are any, once every file is written",
    )


def check(arguments: argparse.Namespace) -> None:
    if "json" in arguments and getattr(arguments, "output", None) == "-":
        raise InputError("--json and -o - both need standard output; give -o a file")


def finish(result: "Result", arguments: argparse.Namespace) -> int:
    """Show the result, and return the exit status."""
    from ad_cli import as_json, summary  # they import numpy

    options = vars(arguments)
    wanted, met = options.get("fail_on", ()), []
    if "flags" in wanted and result.counts.flagged:
        met.append(f"flags: {counted(result.counts.flagged, 'row')} flagged")
    elif "flags" in wanted and result.events:  # a time without data has no row to flag
        met.append(f"flags: {counted(len(result.events), 'event')}")
    if "drift" in wanted and result.has_drifted:
        met.append("drift: the file differs from the training rows")
    with suppress(BrokenPipeError):  # a reader that stops early does not make the job pass
        if "json" in options:
            summary.tell_notes(result)
            print(as_json.document(result, summary.listed_count(options)))
        else:
            with redirect_stdout(sys.stderr if options.get("output") == "-" else sys.stdout):
                summary.show_job(result, options)
    for condition in met:
        tell("failed", f"--fail-on {condition}")
    return FOUND if met else 0
