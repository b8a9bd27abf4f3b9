"""What the studies of learning from known anomalies share."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import CORPORA, Results
from ._results import format_mean, under


def quality_table(results: Results, labels: dict[str, str]) -> tuple[list[str], list[list[str]]]:
    """A header and rows of mean AUROC and AP, from results of the form {name: figures}."""
    tables = {corpus: under(corpus, results).values() for corpus in CORPORA}
    cells = [(c, figure) for c in CORPORA if tables[c] for figure in ("auroc", "ap")]
    rows = [
        [label, *(format_mean((r[name] for r in tables[c]), figure) for c, figure in cells)]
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
