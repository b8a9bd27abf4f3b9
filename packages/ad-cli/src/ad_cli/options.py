"""Options that several commands share. Each is a keyword of the same name in ``ad_table``."""

import argparse
from typing import Any


class Once(argparse.Action):
    """argparse would keep the last one, and the column named first would become a feature."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        if hasattr(namespace, self.dest):
            parser.error(f"{option_string} can be given only once")
        setattr(namespace, self.dest, value)


def keywords(arguments: argparse.Namespace, *positional: str) -> dict[str, Any]:
    own = ("run", "command", "config", "json", "fail_on", *positional)
    given = {key: value for key, value in vars(arguments).items() if key not in own}
    if "output" not in given and given.get("top", 0) > 0:
        del given["top"]  # it is for the terminal
    return given


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="+",
        help="a CSV, TSV, Excel, Parquet, Arrow or JSON Lines file, which may be compressed; "
        "several, a folder or a pattern, read as one table; - for standard input; s3://BUCKET/KEY; "
        "or a postgresql:// URL, an SQLite file or a DuckDB file",
    )


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row with its score, rank, flag and reason "
        "(.csv, .tsv, .jsonl, .csv.gz, .parquet or .xlsx; a name that ends in / is a folder of "
        "parts; - is CSV on standard output)",
    )
    parser.add_argument(
        "--top", metavar="N", type=int, help="write only the N highest rows; without -o, show them"
    )
    parser.add_argument("--flagged-only", action="store_true", help="write only the flagged rows")
    parser.add_argument(
        "--findings", metavar="FILE", help="write a line for each suspect cell, in a format of -o"
    )
    parser.add_argument("--events", metavar="FILE", help="write a line for each event of a series")
    parser.add_argument("--report", metavar="PAGE.html", help="write a web page that works offline")


def add_review_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("review").add_argument
    add(
        "--feedback",
        metavar="FILE",
        action="append",
        help="a table with a verdict of yes (real) or no (fine) for some rows; repeat for more",
    )
    add(
        "--accept",
        metavar="KIND[:COL]",
        action="append",
        help="do not flag this problem, such as rare:currency; repeat for more",
    )


def add_label_options(parser: argparse.ArgumentParser) -> Any:
    """The options on columns that a saved model leaves open. It returns their group."""
    group = parser.add_argument_group("columns")
    add = group.add_argument
    add("--id", metavar="COL", action=Once, help="names the rows, and is not judged")
    add(
        "--truth",
        metavar="COL[=VALUE]",
        action=Once,
        help="marks the true anomalies, only to grade the result",
    )
    return group


def add_column_options(parser: argparse.ArgumentParser) -> Any:
    """It returns their group."""
    group = add_label_options(parser)
    add = group.add_argument
    add("--ignore", metavar="COL", action="append", help="leave a column out; repeat for more")
    add(
        "--use",
        metavar="COL[=KIND]",
        action="append",
        help="use a column that was left out, or use it as a number, category, date or vector",
    )
    add(
        "--by",
        metavar="COL",
        action="append",
        help="judge each row against its own group; repeat to combine columns",
    )
    return group


def add_cluster_option(parser: argparse.ArgumentParser) -> Any:
    """It returns its group."""
    group = parser.add_argument_group("large input")
    group.add_argument("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    return group


def add_batch_options(parser: argparse.ArgumentParser) -> Any:
    """It returns their group."""
    group = add_cluster_option(parser)
    group.add_argument(
        "--batch-rows",
        metavar="N",
        type=int,
        help="read about N rows at a time (default: only a large input, up to 500,000)",
    )
    return group


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--separator", metavar="CHAR", help="between cells (default: comma, semicolon, tab or |)")
    add("--decimal", metavar="MARK", help="point or comma (default: as the numbers show)")
    add(
        "--header-line",
        metavar="N",
        type=int,
        help="the line with the column names, or 0 if there is none (default: found in the file)",
    )
    add("--date-order", metavar="ORDER", help="dmy or mdy (default: as the dates show)")
    add("--sheet", metavar="NAME", help="of a workbook that has several")


def add_database_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a database").add_argument
    add("--table", metavar="NAME", help="a table or view, such as payments or sales.payments")
    add("--query", metavar="SQL", help="one SELECT statement; the connection is read-only")
