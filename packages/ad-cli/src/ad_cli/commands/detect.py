"""``ad detect``. Each option is the keyword of ``ad_table.detect`` with the same name."""

import argparse
import ast
from typing import Any

import ad_table
from ad_cli import terminal

_WORDS = {"true": True, "false": False, "none": None, "null": None}


class _Once(argparse.Action):
    """argparse would keep the last one, and the other label column would become a feature."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        if hasattr(namespace, self.dest):
            parser.error(f"{option_string} can be given only once")
        setattr(namespace, self.dest, value)


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "detect",
        help="find the suspicious rows of a file",
        description="Score every row of a table by its number columns, and show the most "
        "suspicious rows with reasons.",
        usage="%(prog)s FILE [-o OUT] [options]",
        epilog="example: ad detect payments.csv -o scored.csv --known status=fraud",
        argument_default=argparse.SUPPRESS,  # ad_table.detect holds the defaults
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("file", metavar="FILE", help="a CSV, TSV or Parquet file")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row with its score, rank, flag and reason (.csv, .tsv or .parquet)",
    )

    add = parser.add_argument_group("detector").add_argument
    add(
        "--detector",
        metavar="NAME",
        help="one from `ad list` (default: robust mahalanobis; with --known, auto-labelled)",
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
        type=_share,
        help="the share of rows to flag, such as 0.01 or 1%% (default: those that stand out)",
    )

    add = parser.add_argument_group("columns").add_argument
    add("--ignore", metavar="COL", action="append", help="leave a column out; repeat for more")
    add("--use", metavar="COL", action="append", help="use a number column that was left out")
    add(
        "--known",
        metavar="COL[=VALUE]",
        action=_Once,
        help="marks confirmed anomalies to learn from",
    )
    add(
        "--truth",
        metavar="COL[=VALUE]",
        action=_Once,
        help="marks the true anomalies, only to grade the result",
    )

    add = parser.add_argument_group("reading a text file").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--separator", metavar="CHAR", help="between cells (default: comma, semicolon, tab or |)")
    add("--decimal", metavar="MARK", help="point or comma (default: as the numbers show)")
    add(
        "--header-line",
        metavar="N",
        type=int,
        help="the line with the column names, or 0 if there is none (default: found in the file)",
    )


def run(arguments: argparse.Namespace) -> None:
    options = {key: value for key, value in vars(arguments).items() if key not in ("run", "file")}
    options["set"] = dict(options.get("set", ()))
    with terminal.progress_bar():
        result = ad_table.detect(arguments.file, **options)

    from ad_cli.summary import show_result  # it imports numpy

    for note in result.notes:
        terminal.tell("note", note)
    show_result(terminal.Page(), result)
    if "output" in options:
        terminal.tell("wrote", options["output"])
    else:
        terminal.tell("hint", "add -o scored.csv to keep every row's score and reason")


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


def _share(text: str) -> float | str:
    if text == "auto":
        return text
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected 0.01, 1% or auto, not {text!r}") from None
