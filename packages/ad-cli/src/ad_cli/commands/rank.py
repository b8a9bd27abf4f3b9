"""``ad rank``. Each option is the keyword of ``ad_table.rank`` with the same name."""

import argparse
from typing import TYPE_CHECKING, Any

import ad_table
from ad_cli import terminal
from ad_cli.options import (
    add_cluster_option,
    add_column_options,
    add_database_options,
    add_input,
    add_reading_options,
    keywords,
)

if TYPE_CHECKING:
    from ad_table import Comparison


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "rank",
        help="order detectors by how well they suit a file",
        description="Order detectors by how well each finds stand-ins for the anomalies of a "
        "table. It needs no labels; --truth shows the true order beside it.",
        usage="%(prog)s FILE [options]",
        epilog="example: ad rank payments.csv --truth status=fraud",
        argument_default=argparse.SUPPRESS,  # ad_table.rank holds the defaults
    )
    parser.set_defaults(run=run)
    add_input(parser)
    add = parser.add_argument_group("ranking").add_argument
    add(
        "--detector",
        metavar="NAME",
        action="append",
        help="an unsupervised one from `ad list`; repeat for more (default: the fast ones)",
    )
    add("--method", metavar="NAME", help="suspects (default), or v1: ADRank as first defined")
    add(
        "--training",
        metavar="KIND",
        help="mixed (default) if the file may hold anomalies, clean if its rows are known normal",
    )
    add("--seed", metavar="N", type=int, help="for the draws and the detectors (default: 0)")
    add_column_options(parser)
    add_reading_options(parser)
    add_database_options(parser)
    add_cluster_option(parser)


def run(arguments: argparse.Namespace) -> None:
    options = keywords(arguments, "file")
    with terminal.progress_bar():
        comparison = ad_table.rank(arguments.file, **options)

    from ad_cli.summary import show_columns  # it imports numpy

    for note in comparison.notes:
        terminal.tell("note", note)
    page = terminal.Page()
    show_columns(page, comparison.columns, comparison.rows)
    page.line()
    _show_order(page, comparison)
    if comparison.truth is not None:
        page.line()
        _show_agreement(page, comparison)
    best = comparison.ranking.best
    terminal.tell("hint", f"to use the first, give `ad detect` the option --detector {best}")


def _show_order(page: terminal.Page, comparison: "Comparison") -> None:
    ranking, truth = comparison.ranking, comparison.truth
    errors, won = ranking.errors, ranking.chance_best
    header = ["rank", "detector", "score", "error", "draws won"]
    rows = []
    for place, (name, score) in enumerate(ranking.scores.items(), start=1):
        row = [str(place), name, f"{score:.3f}", f"{errors[name]:.3f}", f"{won[name]:.0%}"]
        if name in ranking.failures:
            row[2:] = ["failed", "", ""]
        if truth is not None and name in truth.auroc:
            row += [str(truth.place(name)), f"{truth.auroc[name]:.3f}"]
            row.append(f"{truth.average_precision[name]:.3f}")
        rows.append(row)
    if truth is not None:
        header += ["true rank", "true AUROC", "true AP"]
    page.line(
        f"{ranking.best} ranks first, and won {ranking.confidence:.0%} of the draws", bold=True
    )
    page.table(rows, "><" + ">" * (len(header) - 2), header)
    page.line("score: the mean AUROC on stand-in anomalies, not on real ones")


def _show_agreement(page: terminal.Page, comparison: "Comparison") -> None:
    truth, pick = comparison.truth, comparison.ranking.best
    assert truth is not None
    page.line(f"Against the truth, on {ad_table.counted(truth.rows, 'labelled row')}", bold=True)
    rho = "undefined: no two differ" if truth.spearman is None else f"{truth.spearman:.2f}"
    lines = [("  rank correlation (Spearman)", rho)]
    if pick in truth.auroc:
        lost = max(truth.auroc.values()) - truth.auroc[pick]
        lines.append((f"  AUROC lost by taking {pick}", f"{lost:.3f}"))
    page.table(lines, "<<")
