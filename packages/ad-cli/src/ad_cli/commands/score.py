"""``ad score``. Each option is the keyword of ``ad_table.score`` with the same name."""

import argparse
from typing import Any

import ad_table
from ad_cli import terminal
from ad_cli.options import (
    add_batch_options,
    add_input,
    add_label_options,
    add_output_options,
    add_reading_options,
    keywords,
)


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "score",
        help="score a new file with a saved model",
        description="Score every row of a table with the model that `ad detect --save` wrote. "
        "Columns are matched by name.",
        usage="%(prog)s MODEL FILE [-o OUT] [options]",
        epilog="example: ad score payments.ad next_week.csv -o scored.csv",
        argument_default=argparse.SUPPRESS,  # ad_table.score holds the defaults
    )
    parser.set_defaults(run=run)
    parser.add_argument("model", metavar="MODEL", help="a file from `ad detect --save`")
    add_input(parser)
    add_output_options(parser)
    parser.add_argument(
        "--allow",
        metavar="TYPE",
        action="append",
        help="trust this type of another library in the model, such as a PyOD class",
    )
    add_label_options(parser)
    add_reading_options(parser)
    add_batch_options(parser)


def run(arguments: argparse.Namespace) -> None:
    options = keywords(arguments, "model", "file")
    with terminal.progress_bar():
        result = ad_table.score(arguments.model, arguments.file, **options)

    from ad_cli.summary import show_job  # it imports numpy

    show_job(result, vars(arguments))
