"""``ad watch``. Each option is the keyword of ``ad_table.watch`` with the same name."""

import argparse
import datetime
import json
import warnings
from typing import Any

import ad_table
from ad_cli import terminal
from ad_cli.options import Once, add_input, add_reading_options, keywords


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "watch",
        help="raise alerts on metrics as they arrive",
        description="Watch every column of numbers, and print a line of JSON when an alert opens "
        "and when it closes. It learns as it goes. A pipe of CSV or JSON Lines is read as its "
        "lines arrive.",
        usage="%(prog)s FILE|- --time COL [--by COL] [--state FILE] [--sensitivity N] [options]",
        epilog="example: ad watch metrics.csv --time time --by host --state hosts.ad",
        argument_default=argparse.SUPPRESS,  # ad_table.watch holds the defaults
    )
    parser.set_defaults(run=run)
    add_input(parser)
    add = parser.add_argument
    add("--state", metavar="FILE", help="go on from this file, if it exists, and save to it")
    add(
        "--sensitivity", metavar="N", type=float, help="2 gives more alerts, 0.5 fewer (default: 1)"
    )
    add = parser.add_argument_group("columns").add_argument
    add("--time", metavar="COL", action=Once, required=True, help="dates, Unix times or steps")
    add(
        "--by", metavar="COL", action="append", help="tells series apart; repeat to combine columns"
    )
    add("--ignore", metavar="COL", action="append", help="leave a column out; repeat for more")
    add("--use", metavar="COL", action="append", help="watch a column that is named like an id")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    # Otherwise Python would remember every warning, in order to give it only once.
    warnings.simplefilter("always", UserWarning)
    batches = ad_table.watch(arguments.file, **keywords(arguments, "file"))
    with terminal.explaining_compilation() as listen:
        listen()
        for alerts in batches:
            for alert in alerts.iter_rows(named=True):
                line = {name: _plain(value) for name, value in alert.items()}
                print(json.dumps(line, allow_nan=False), flush=True)


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.date):
        return value.isoformat()
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if is_whole else value
