"""Evidence against a row that no other view may average away."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_adrank._auto.columns import ENOUGH_VALUES, quantiles_of

# Evidence is overwhelming from this many times as far out as the bulk reaches.
_TIMES = 2.0
# The bulk ends at the second of these shares of the rows, or at a gap above the first.
_SMALLEST_BULK, _LARGEST_BULK = 0.9, 0.99
# Of the sizes of errors: a Gaussian's 90th percentile, and an exponential's 99th over its median.
_GAUSSIAN_SIZE_90, _EXPONENTIAL_TAIL = 1.64, 6.64


class Overwhelming:
    """How far a row lies beyond the table's bulk, by the worst of three measures.

    A row with one broken relation has ordinary values, ranks and neighbours, so a mean over views
    puts it below a row that is merely in every view's tail. The measures, in standard deviations:

    - the Mahalanobis distance;
    - the largest error in predicting a cell from the rest of its row, as the first would lose one
      bad cell among many columns of noise;
    - the same over the short-tailed columns alone, as one skewed column would hide them.

    Each is compared with its own tail in the table, so a long tail is not overwhelming.
    """

    def __init__(self, learned: dict[str, Any]) -> None:
        self.learned = learned

    @classmethod
    def fit(
        cls, squares: np.ndarray, errors: np.ndarray, cells: np.ndarray, mixed: bool
    ) -> Overwhelming:
        """Learn from a sample's `squares_and_errors` and its `telling_cells`."""
        is_varied = cells.all(axis=1)
        middle, usual, high = quantiles_of(errors, cells, [0.5, 0.9, 0.99])
        # The robust covariance takes every other value of a mostly zero column for an outlier.
        is_sparse = ~is_varied & (cells.sum(axis=1) >= ENOUGH_VALUES)
        scales = np.where(is_sparse, np.maximum(usual / _GAUSSIAN_SIZE_90, 1), 1.0)
        is_short = is_varied & (high < _EXPONENTIAL_TAIL * middle)
        view = cls({"scales": scales, "short_tailed": is_short})

        measures = np.sort(view._measures(squares, errors), axis=1)
        medians = np.median(measures, axis=1, keepdims=True)
        excess = np.maximum(measures - medians, 1)  # the floor is for rows that are all alike
        if mixed:  # the distance can have a gap below a rare category, so there it is no sign
            reaches = [_end_of_bulk(row, at_gap=place > 0) for place, row in enumerate(excess)]
        else:
            reaches = list(excess[:, -1])
        view.learned.update(medians=medians, reaches=np.array(reaches)[:, None])
        return view

    def standing(self, squares: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The logarithm of how many times over the evidence is overwhelming, or else 0."""
        excess = self._measures(squares, errors) - self.learned["medians"]
        times = (excess / (_TIMES * self.learned["reaches"])).max(axis=0)
        standing: np.ndarray = np.log(np.maximum(times, 1))
        return standing

    def distances(
        self, squares: np.ndarray, errors: np.ndarray, among: np.ndarray | bool = True
    ) -> np.ndarray:
        """The Mahalanobis distances, with the usual values of mostly zero columns made ordinary."""
        return _discounted(squares, errors, np.where(among, self.learned["scales"], 1.0))

    def _measures(self, squares: np.ndarray, errors: np.ndarray) -> np.ndarray:
        is_short = self.learned["short_tailed"]
        scales, others = self.learned["scales"][~is_short], errors[~is_short]  # the rest are 1
        worst_short = errors[is_short].max(axis=0, initial=0)
        worst = np.maximum(worst_short, (others / scales[:, None]).max(axis=0, initial=0))
        return np.array([_discounted(squares, others, scales), worst, worst_short])


def _discounted(squares: np.ndarray, errors: np.ndarray, scales: np.ndarray) -> np.ndarray:
    # A column's error is its whole share of the squared distance, so that is scaled down too.
    return np.asarray(np.sqrt(np.maximum(squares - (1 - scales**-2) @ errors**2, 0)))


def _end_of_bulk(ordered: np.ndarray, at_gap: bool) -> float:
    """The sorted value at which the bulk ends. At a gap, a group of anomalies cannot hide in it.

    >>> _end_of_bulk(np.r_[np.linspace(1, 2, 95), np.full(5, 9.0)], at_gap=True)
    2.0
    """
    first, last = (int(share * (len(ordered) - 1)) for share in (_SMALLEST_BULK, _LARGEST_BULK))
    gaps = np.flatnonzero(ordered[first + 1 : last + 1] > _TIMES * ordered[first:last])
    return float(ordered[first + gaps[0] if at_gap and len(gaps) else last])
