"""Grade scores and flags against the truth."""

from dataclasses import dataclass

import numpy as np

from ad_table.errors import InputError


@dataclass(frozen=True)
class Grade:
    """Over the ``rows`` that have a label and were not given as known.

    ``caught`` counts the ``anomalies`` among the ``flagged``.
    """

    rows: int
    anomalies: int
    auroc: float
    average_precision: float
    flagged: int
    caught: int


def check_gradable(truth: np.ndarray, known_left_out: bool) -> None:
    if truth.all() or not truth.any():
        missing = "normal row" if truth.any() else "anomaly"
        where = " outside the --known rows" if known_left_out else ""
        raise InputError(f"--truth marks no {missing}{where}, and a grade needs both kinds")


def grade(truth: np.ndarray, scores: np.ndarray, flags: np.ndarray) -> Grade:
    # Imported here because it is slow to load and most runs have no truth.
    from sklearn.metrics import average_precision_score, roc_auc_score

    return Grade(
        rows=len(truth),
        anomalies=int(truth.sum()),
        auroc=float(roc_auc_score(truth, scores)),
        average_precision=float(average_precision_score(truth, scores)),
        flagged=int(flags.sum()),
        caught=int((flags & truth).sum()),
    )
