"""What a ranking method produces: fits to make, and the draws that grade each fit's scores."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from scipy.stats import rankdata


class Draw(NamedTuple):
    """Pseudo-anomalies, to be told from normal rows. Both are positions in the scored rows."""

    kind: str
    anomalies: np.ndarray
    #: None stands for all the other rows.
    normals: np.ndarray | None = None


class Trial(NamedTuple):
    """One fit of every detector, and the draws that share it."""

    #: Trials share their table and name rows by position, so that many of them take little room.
    table: np.ndarray
    training: np.ndarray
    #: The rows to score; None stands for the training rows.
    scored: np.ndarray | None
    draws: list[Draw]


def aurocs(scores: np.ndarray, draws: Sequence[Draw]) -> np.ndarray:
    """Each draw's chance that an anomaly outscores a normal row, with a tie counting half.

    >>> aurocs(np.array([0.0, 1.0, 1.0, 2.0]), [Draw("example", np.array([2, 3]))])
    array([0.875])
    """
    ranks = rankdata(scores)
    results = np.empty(len(draws))
    for position, (_, anomalies, normals) in enumerate(draws):
        size = len(anomalies)
        if normals is None:
            wins = ranks[anomalies].sum() - size * (size + 1) / 2
            results[position] = wins / (size * (len(scores) - size))
        else:
            ordered, values = np.sort(scores[normals]), scores[anomalies]
            wins = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")).sum() / 2
            results[position] = wins / (size * len(normals))
    return results
