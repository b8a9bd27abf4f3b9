"""Grade scores and flags against the truth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

_GAINS_POINTS = 400


@dataclass(frozen=True)
class Grade:
    """Over the ``rows`` that have a label and were not given as known.

    ``caught`` counts the ``anomalies`` among the ``flagged``. ``gains`` has a row of numbers of top
    rows, and a row of how many anomalies those hold.
    """

    rows: int
    anomalies: int
    auroc: float
    average_precision: float
    flagged: int
    caught: int
    gains: np.ndarray = field(repr=False, compare=False)


def grade(batches: Callable[[], Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]]) -> Grade:
    """Each batch holds its rows' truth, scores and flags. Only the anomalies' scores are kept.

    >>> truth, scores = np.array([True, False, True, False]), np.array([4.0, 3, 2, 1])
    >>> grade(lambda: [(truth, scores, scores > 2.5)]).auroc
    0.75
    """
    # The anomalies' distinct scores, from the highest down, are the levels that matter.
    anomalous = np.concatenate([-scores[truth] for truth, scores, _ in batches()])
    levels, at_level = np.unique(anomalous, return_counts=True)
    above, not_below = np.zeros((2, len(levels)), dtype=np.int64)
    rows = flagged = caught = 0
    for truth, scores, flags in batches():
        normal = np.sort(-scores[~truth])
        above += np.searchsorted(normal, levels, side="left")
        not_below += np.searchsorted(normal, levels, side="right")
        rows += len(truth)
        flagged, caught = flagged + int(flags.sum()), caught + int(flags[truth].sum())
    found = np.cumsum(at_level)
    checked = np.unique(np.geomspace(1, rows, _GAINS_POINTS).round())
    starts, ends = (found - at_level + above, found - at_level), (found + not_below, found)
    depths, counts = (np.column_stack(pair).ravel() for pair in zip(starts, ends, strict=True))
    return Grade(
        rows=rows,
        anomalies=len(anomalous),
        auroc=float(np.average(1 - (above + not_below) / 2 / (rows - found[-1]), weights=at_level)),
        average_precision=float(np.average(found / (found + not_below), weights=at_level)),
        flagged=flagged,
        caught=caught,
        gains=np.array([checked, np.interp(checked, depths, counts)]),
    )
