"""Real files of mixed columns: the default run, groups, and whether reasons name the fault."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ad_bench import Charts, Job, Result, Results, Setup, Study, markdown_table

from ._results import under

MIXED_TABLES = ("birdstrikes", "credit_data", "lending_club", "sales")
SALES_RUNS = {
    "`--by Prod --ignore Insp`": {"by": "Prod", "ignore": "Insp"},
    "`--ignore Insp`": {"ignore": "Insp"},
    "`--use Prod=category --ignore Insp`": {"use": "Prod=category", "ignore": "Insp"},
}
FAULTS = ("gross", "swapped")
CORRUPTED_SHARE = 0.01


def default_run(path: Path) -> Result:
    import ad_table

    result = ad_table.detect(path)
    return {
        "rows": len(result.scores),
        "used": f"{sum(use.used for use in result.columns)} of {len(result.columns)}",
        "by": ", ".join(result.by),
        "flagged": float(result.flags.mean()),
    }


def grade_sales(path: Path, label: str) -> Result:
    import polars as pl
    from sklearn.metrics import average_precision_score

    import ad_table

    verdict = pl.read_csv(path, infer_schema=False)["Insp"].to_numpy()
    result, inspected = ad_table.detect(path, **SALES_RUNS[label]), verdict != "unkn"  # type: ignore[arg-type]
    precision = average_precision_score(verdict[inspected] == "fraud", result.scores[inspected])
    return {"ap": float(precision), "flagged": float(result.flags.mean())}


def gross_fault(cell: str, role: str, largest: float, random: np.random.Generator) -> str:
    if role == "number":
        value = float(cell)
        return repr(value * 100 if value else largest * 2)
    if role == "date":
        return str(datetime.date.fromisoformat(cell) + datetime.timedelta(days=36_525))
    place = random.integers(len(cell) + 1)
    return f"{cell[:place]}{random.choice(list('qxz'))}{cell[place:]}"


def corrupt_and_explain(path: Path, fault: str) -> Result:
    import polars as pl

    import ad_table

    random = np.random.default_rng(0)
    frame = pl.read_csv(path, infer_schema=False)
    before = ad_table.detect(frame)
    roles = {use.name: use.role for use in before.columns if use.used}
    cells = {name: frame[name].to_list() for name in roles}
    largest = {name: frame[name].cast(pl.Float64, strict=False).max() for name in roles}
    corrupted = {}
    for row in random.choice(frame.height, int(CORRUPTED_SHARE * frame.height), replace=False):
        name = str(random.choice([name for name in roles if cells[name][row]]))
        cell = cells[name][row]
        if fault == "gross":
            cells[name][row] = gross_fault(cell, roles[name], largest[name], random)  # type: ignore[arg-type]
        while cells[name][row] in (cell, None):
            cells[name][row] = frame[name][int(random.integers(frame.height))]
        corrupted[int(row)] = name

    after = ad_table.detect(frame.with_columns(pl.Series(name, cells[name]) for name in roles))
    flagged = [row for row in corrupted if after.flags[row]]
    named = [row for row in flagged if names(after.verdicts["reason"][row], corrupted[row])]
    return {
        "corrupted": len(corrupted),
        "flagged": len(flagged),
        "named": len(named),
        "newly_flagged": int(np.count_nonzero(~before.flags[flagged])),
        "newly_named": int(np.count_nonzero(~before.flags[named])),
    }


def names(reason: str, column: str) -> bool:
    """Whether the first clause cites the column, as its subject or as the other of a pair."""
    first = reason.split("; ")[0].split(" (")[0]
    return first.startswith(f"{column} ") or any(
        f" {word} {column} " in first for word in ("for", "and", "with")
    )


def jobs(setup: Setup) -> Iterator[Job]:
    paths = {path.stem: path for path in sorted((setup.data.root / "csv").glob("*.csv"))}
    for name, path in paths.items():
        yield Job(f"default/{name}", partial(default_run, path))
    for label in SALES_RUNS if "sales" in paths else ():
        yield Job(f"sales/{label}", partial(grade_sales, paths["sales"], label))
    for fault in FAULTS:
        for name in sorted(paths.keys() & MIXED_TABLES):
            yield Job(f"{fault}/{name}", partial(corrupt_and_explain, paths[name], fault))


def render(results: Results, charts: Charts) -> str:
    def share(count: int, of: int) -> str:
        return f"{count:,} of {of:,} ({count / of:.0%})" if of else "none flagged"

    defaults = [
        [f"{name}.csv", f"{r['rows']:,}", r["used"], r["by"], f"{r['flagged']:.1%}"]
        for name, r in under("default", results).items()
    ]
    sales = [
        [label, f"{r['ap']:.3f}", f"{r['flagged']:.1%}"]
        for label, r in under("sales", results).items()
    ]
    reasons = [
        [
            fault,
            f"{name}.csv",
            f"{r['corrupted']:,}",
            share(r["named"], r["flagged"]),
            share(r["newly_named"], r["newly_flagged"]),
        ]
        for fault in FAULTS
        for name, r in under(fault, results).items()
    ]
    return "\n\n".join(
        [
            "With no options:",
            markdown_table(["file", "rows", "columns used", "group found", "flagged"], defaults),
            "Average precision for fraud among the inspected rows of sales.csv (Torgo's DMwR2). "
            "This file was used to develop the handling of groups.",
            markdown_table(["options", "AP", "flagged"], sales),
            "One cell of a random used column is corrupted in 1% of the rows. A gross fault "
            "multiplies a number by 100 (a zero becomes twice the column's maximum), moves a date "
            "by a century, or adds a letter to a category. A swapped cell takes another row's "
            "value, which is usually harmless. The counts are of corrupted rows that are flagged "
            "and whose first reason names the column; the last leaves out the rows that were "
            "flagged anyway.",
            markdown_table(
                ["fault", "file", "corrupted", "named", "named, if newly flagged"], reasons
            ),
        ]
    )


STUDY = Study("The command on real files", jobs, render)
