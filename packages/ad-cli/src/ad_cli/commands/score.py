"""``ad score``. Each option is the keyword of ``ad_table.score`` with the same name."""

import argparse
from typing import Any

import ad_table
from ad_cli import job, terminal
from ad_cli.options import (
    add_batch_options,
    add_database_options,
    add_input,
    add_label_options,
    add_output_options,
    add_reading_options,
    add_review_options,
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
        "--save", metavar="MODEL", help="write the model with what --feedback and --accept clear"
    )
    parser.add_argument(
        "--allow",
        metavar="TYPE",
        action="append",
        help="trust this type of another library in the model, such as a PyOD class",
    )
    add_label_options(parser)
    add_review_options(parser)
    job.add_job_options(parser, "flags", "drift")
    add_reading_options(parser)
    add_database_options(parser)
    add_batch_options(parser)


def run(arguments: argparse.Namespace) -> int:
    job.check(arguments)
    options = keywords(arguments, "model", "file", "allow")
    with terminal.progress_bar():
        model = ad_table.load(arguments.model, getattr(arguments, "allow", ()))
        if "drift" in getattr(arguments, "fail_on", ()) and not model.tells_drift:
            raise ad_table.InputError(
                f"--fail-on drift: {arguments.model} cannot tell drift. Fit a model of version "
                "0.1.0 again; for a series, whose changes are events, use --fail-on flags"
            )
        result = model.score(arguments.file, **options)
    return job.finish(result, arguments)
