"""Tables with known wrong cells, and real business tables: what the command finds unaided."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ad_bench import Charts, Job, Result, Results, Setup, Study, markdown_table

from ._results import under

#: Cell F1 of Raha with 20 labelled rows, as reported with ETSB-RNN (EDBT 2022).
RAHA = {"hospital": 0.72, "flights": 0.81, "beers": 0.99, "rayyan": 0.79}


def detect(path: Path) -> Any:
    """With default options, but for the order of day and month where that is asked for."""
    import ad_table

    try:
        return ad_table.detect(path)
    except ad_table.InputError:
        return ad_table.detect(path, date_order="mdy")


def wrong_cells(path: Path, clean: Path) -> np.ndarray:
    """(rows, columns). Two spellings of one number are the same value."""
    import polars as pl

    tables = [pl.read_csv(each, infer_schema=False).fill_null("") for each in (path, clean)]
    ours, theirs = (table.cast(pl.Float64, strict=False).to_numpy() for table in tables)
    return np.asarray((tables[0].to_numpy() != tables[1].to_numpy()) & ~(ours == theirs))


def f1_of(named: np.ndarray, wrong: np.ndarray) -> float:
    return float(2 * (named & wrong).sum() / (named.sum() + wrong.sum()))


def grade(folder: Path) -> Result:
    from sklearn.metrics import average_precision_score

    clean, sparse, dense = (folder / f"{name}.csv.gz" for name in ("clean", "sparse", "dense"))
    is_wrong, ranked = wrong_cells(sparse, clean).any(axis=1), detect(sparse)
    scores = np.nan_to_num(ranked.scores, nan=np.nanmin(ranked.scores))
    wrong, found = wrong_cells(dense, clean), detect(dense)
    places = {use.name: place for place, use in enumerate(found.columns)}
    named, flagged = np.zeros_like(wrong), np.zeros_like(wrong)
    cells = found.findings.drop_nulls("column").select("row", "column", "flagged")
    for row, column, flag in cells.iter_rows():
        named[row - 1, places[column]], flagged[row - 1, places[column]] = True, flag
    return {
        "ap": float(average_precision_score(is_wrong, scores)),
        "found": float(ranked.flags[is_wrong].mean()),
        "clean": float(detect(clean).flags.mean()),
        "f1": f1_of(named, wrong),
        "flagged_f1": f1_of(flagged, wrong),
    }


def audit(path: Path) -> Result:
    result = detect(path)
    problems = result.problems.head(3).select("kind", "column", "rows").rows()
    return {"rows": len(result.flags), "flagged": float(result.flags.mean()), "problems": problems}


def jobs(setup: Setup) -> Iterator[Job]:
    for clean in sorted(setup.data.root.glob("dirty/*/clean.csv.gz")):
        yield Job(f"dirty/{clean.parent.name}", partial(grade, clean.parent))
    for path in sorted(setup.data.root.glob("csv/*.csv.gz")):
        yield Job(f"business/{path.name.partition('.')[0]}", partial(audit, path))


def render(results: Results, charts: Charts) -> str:
    def line(name: str, each: list[Result], raha: str) -> list[str]:
        mean = {key: np.mean([result[key] for result in each]) for key in each[0]}
        shares = f"{mean['found']:.0%}", f"{mean['clean']:.1%}"
        f1 = f"{mean['f1']:.2f}", f"{mean['flagged_f1']:.2f}"
        return [name, f"{mean['ap']:.3f}", *shares, *f1, raha]

    dirty = under("dirty", results)
    graded = [line(f"mean of {len(dirty)}", list(dirty.values()), "")] if dirty else []
    graded += [line(name, [dirty[name]], f"{f1:.2f}") for name, f1 in RAHA.items() if name in dirty]
    audited = [
        [
            name,
            f"{r['rows']:,}",
            f"{r['flagged']:.2%}",
            "; ".join(
                f"{kind} in {where or 'whole rows'} ({n:,})" for kind, where, n in r["problems"]
            ),
        ]
        for name, r in under("business", results).items()
    ]
    header = ["table", "row AP", "wrong rows flagged", "clean rows flagged"]
    return "\n\n".join(
        [
            "Matelda's DGov and Quintet tables, cut to 5,000 rows, with default options and no "
            "labels. Row AP and the wrong rows flagged are measured with one published error in "
            "each of 2% of the rows. Cell F1 is measured with all the published errors, about one "
            "cell in seven: first for every cell named in `result.findings`, then for the flagged "
            "ones alone. Some errors cannot be seen without outside knowledge, and the clean "
            "tables have oddities of their own. The checks were developed on these tables, so "
            "expect less elsewhere. Raha is given 20 labelled rows; its figures are as published.",
            markdown_table([*header, "cell F1", "flagged cells", "Raha"], graded),
            "Real tables without labels, and the three problems that lead in each:",
            markdown_table(["table", "rows", "flagged", "problems (rows)"], audited),
        ]
    )


STUDY = Study("Errors in real tables", jobs, render)
