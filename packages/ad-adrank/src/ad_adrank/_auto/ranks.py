"""Replace each value by the normal quantile of its rank."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ad_classic.compiling import checked, kernel, read_only

# A place takes 16 bits. The last value stands for one that is not known yet.
_UNKNOWN = 2**16 - 1
# A logarithm's last bit depends on the processor. Values this close, for their size, still tie.
_TIE = 1e-13


class NormalScores:
    """The normal quantiles of ``numerics.rank_normalise``, compiled because every row needs them.

    ``ordered`` holds each column's sorted sample as a row.

    >>> NormalScores(np.array([[1.0, 2.0, 3.0]]), 1)(np.array([[2.0], [3.0], [99.0]])).round(2).T
    array([[0.  , 0.67, 1.15]])
    """

    def __init__(self, ordered: np.ndarray, n_columns: int) -> None:
        size = min(max(1, np.shape(ordered)[-1]), _UNKNOWN - 1)
        self._ordered = checked(ordered, (n_columns, size))
        self._run_ends = _run_ends(self._ordered)
        # Ranks come in halves, so a table of quantiles serves. Its ends, for values out of range,
        # are half a rank inside 0 and 1.
        self._quantiles = ndtri((np.arange(2 * size + 1) + 1) / (2 * size + 2))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        scores, places = np.empty(X.shape), np.empty(len(X), np.uint32)
        _look_up(read_only(X.T), self._ordered, self._run_ends, self._quantiles, places, scores)
        return scores


def _run_ends(ordered: np.ndarray) -> np.ndarray:
    """For each value, how many of its sorted row are not above it.

    >>> _run_ends(np.array([[1, 2, 2, 2, 2, 3]])).tolist()
    [[1, 5, 5, 5, 5, 6]]
    """
    ends = np.tile(np.arange(1, ordered.shape[1] + 1, dtype=np.uint16), (len(ordered), 1))
    ends[:, :-1] |= (ordered[:, 1:] == ordered[:, :-1]) * np.uint16(_UNKNOWN)
    step = 1
    while ends.max(initial=0) == _UNKNOWN:  # a running minimum would not be vectorised
        ends[:, :-step] = np.minimum(ends[:, :-step], ends[:, step:])
        step *= 2
    return ends


@kernel
def _look_up(
    columns: np.ndarray,
    ordered: np.ndarray,
    run_ends: np.ndarray,
    quantiles: np.ndarray,
    places: np.ndarray,
    scores: np.ndarray,
) -> None:
    """All of a column's searches advance a level at a time, without branches, so loads overlap."""
    values = np.empty(len(places))
    for j in range(len(columns)):
        edges = ordered[j]
        for i in range(len(values)):
            places[i], values[i] = 0, columns[j, i] - _TIE * abs(columns[j, i])
        remaining = len(edges)
        while remaining > 1:
            step = remaining // 2
            probe = np.uint64(step - 1)
            for i in range(len(values)):
                places[i] += step * (edges[places[i] + probe] < values[i])
            remaining -= step
        for i in range(len(values)):
            place = places[i]
            below = np.uint32(place + (edges[place] < values[i]))
            is_tied = values[i] <= edges[place] <= values[i] + 2 * _TIE * abs(values[i])
            not_above = run_ends[j, place] if is_tied else below
            scores[i, j] = quantiles[below + not_above]
