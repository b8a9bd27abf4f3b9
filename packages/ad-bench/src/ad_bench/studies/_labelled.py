"""What the studies of learning from known anomalies share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import CORPORA, Result, Results, Setup, Table


def all_tables(setup: Setup) -> Iterator[tuple[str, Table]]:
    """Each table of both corpora, with a job key that `mean_of` can group by."""
    for corpus in CORPORA:
        for table in setup.data.tables(corpus):
            yield f"{corpus}/{table.name}", table


def of_corpus(results: Results, corpus: str) -> list[Result]:
    return [result for key, result in results.items() if result and key.startswith(f"{corpus}/")]


def quality_table(results: Results, labels: dict[str, str]) -> tuple[list[str], list[list[str]]]:
    """A header and rows of mean AUROC and AP, from results of the form {name: figures}."""
    cells = [(c, figure) for c in CORPORA if of_corpus(results, c) for figure in ("auroc", "ap")]
    rows = [
        [label, *(f"{np.mean([r[name][f] for r in of_corpus(results, c)]):.3f}" for c, f in cells)]
        for name, label in labels.items()
    ]
    return ["", *(f"{CORPORA[corpus]} {figure.upper()}" for corpus, figure in cells)], rows


def marks(n_rows: int, known: np.ndarray) -> np.ndarray:
    """The mask of known anomalies."""
    return np.isin(np.arange(n_rows), known)


def boosted_trees() -> Any:
    """The classifier that the original ADOA script's recorded figures were measured with."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(max_iter=50, random_state=0)
