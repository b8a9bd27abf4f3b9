"""Does going through a CSV file and the column handling cost any accuracy?"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ad_bench import Charts, Job, Result, Results, Setup, Study, markdown_table
from ad_bench.data import CORPORA, Table

from ._results import under


def measure(table: Table) -> Result:
    import polars as pl
    from sklearn.metrics import roc_auc_score

    import ad_core
    import ad_table

    X, y, _ = table.sample()
    frame = pl.DataFrame(X, schema=[f"x{column}" for column in range(X.shape[1])], orient="row")
    # The names give nothing away, so these two have to be known by their values.
    shuffled = np.random.default_rng(0).permutation(len(X)) + 10_000
    with_ids = frame.select(
        pl.Series("first", shuffled), pl.all(), last=pl.Series([f"R{n}" for n in shuffled])
    )
    with tempfile.TemporaryDirectory() as folder:
        results = []
        for each in (frame, with_ids):
            each.write_csv(Path(folder, "table.csv"))
            results.append(ad_table.detect(Path(folder, "table.csv")))
    plain, labelled = results
    return {
        "arrays": float(
            roc_auc_score(y, ad_core.create("auto", random_state=0).fit(X).train_scores_)
        ),
        "command": float(roc_auc_score(y, plain.scores)),
        "same_with_ids": bool(np.array_equal(plain.scores, labelled.scores)),
        "columns": X.shape[1],
        "taken_for_ids": sum(use.role == "id" for use in plain.columns),
        "logged": sum(use.why == "log scale" for use in plain.columns),
    }


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.all_tables():
        yield Job(table.key, partial(measure, table))


def render(results: Results, charts: Charts) -> str:
    lines = []
    for corpus, title in CORPORA.items():
        rows = list(under(corpus, results).values())
        if not rows:
            continue
        total = {key: sum(row[key] for row in rows) for key in rows[0]}
        arrays, command = total["arrays"] / len(rows), total["command"] / len(rows)
        lines.append(
            [
                title,
                f"{arrays:.4f}",
                f"{command:.4f}",
                f"{command - arrays:+.4f}",
                f"{total['logged']:,} of {total['columns']:,}",
                f"{total['taken_for_ids']:,}",
                f"{total['same_with_ids']} of {len(rows)}",
            ]
        )
    header = [
        "tables",
        "`auto` on the arrays",
        "the command",
        "difference",
        "columns on a log scale",
        "taken for ids",
        "unchanged by added ids",
    ]
    return (
        "Mean AUROC under the `mixed` protocol. Each sample is written as CSV and given to the "
        "command with no options, then again with two added id columns under neutral names: "
        "shuffled whole numbers, and text. The rule for log scales was chosen with these tables "
        "in view.\n\n" + markdown_table(header, lines)
    )


STUDY = Study("The command against the arrays", jobs, render)
