"""``ad detect``. Each option is the keyword of ``ad_table.detect`` with the same name."""

import argparse
import ast
from typing import Any

import ad_table
from ad_cli import job, terminal
from ad_cli.options import (
    Once,
    add_batch_options,
    add_column_options,
    add_database_options,
    add_input,
    add_output_options,
    add_reading_options,
    add_review_options,
    keywords,
)

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "detect",
        help="find the suspicious rows of a file",
        description="Score every row of a table, and show the most suspicious rows with reasons.",
        usage="%(prog)s FILE [-o OUT] [options]",
        epilog="example: ad detect payments.csv -o scored.csv --by supplier --save payments.ad",
        argument_default=argparse.SUPPRESS,  # ad_table.detect holds the defaults
    )
    parser.set_defaults(run=run)
    add_input(parser)
    add_output_options(parser)
    parser.add_argument("--save", metavar="MODEL", help="write the model, for `ad score`")

    add = parser.add_argument_group("detector").add_argument
    add(
        "--detector",
        metavar="NAME",
        help="one from `ad list` (default: auto; with --known, auto-labelled; "
        "with --time, auto-series)",
    )
    add(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        type=_setting,
        help="a parameter of the detector; repeat for more",
    )
    add(
        "--contamination",
        metavar="SHARE",
        help="the share of rows to flag, such as 0.01 or 1%% (default: those that stand out)",
    )
    add("--train-rows", metavar="N", type=int, help="fit on the first N rows, taken as normal")

    add = add_column_options(parser).add_argument
    add(
        "--rule",
        dest="rules",
        metavar="SQL",
        action="append",
        help='flag the rows that break a rule, such as "total = net + tax"; repeat for more',
    )
    add(
        "--known",
        metavar="COL[=VALUE]",
        action=Once,
        help="marks confirmed anomalies to learn from",
    )
    add(
        "--time",
        metavar="COL",
        action=Once,
        help="the rows are a time series, in this column's order",
    )
    add_review_options(parser)
    job.add_job_options(parser, "flags")
    add_reading_options(parser)
    add_database_options(parser)
    add_batch_options(parser).add_argument(
        "--sample-rows",
        metavar="N",
        type=int,
        help="fit on N random rows (default: only for a large input, up to 200,000)",
    )


def run(arguments: argparse.Namespace) -> int:
    job.check(arguments)
    options = keywords(arguments, "file")
    options["set"] = dict(options.get("set", ()))
    with terminal.progress_bar():
        result = ad_table.detect(arguments.file, **options)
    return job.finish(result, arguments)


def _setting(text: str) -> tuple[str, Any]:
    """
    >>> _setting("robust=false"), _setting("gamma=0.5"), _setting("kernel=rbf")
    (('robust', False), ('gamma', 0.5), ('kernel', 'rbf'))
    """
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    if value.lower() in _WORDS:
        return key, _WORDS[value.lower()]
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return key, value
