"""Put a new row's Mahalanobis distance on the scale of the training rows'.

A covariance bends towards its own rows. With few rows for each column it bends so far that every
new row looks remote: of ordinary rows after 200 by 100, nine in ten would be flagged. So a new row
is given the distance that it would have had as one of the training rows.
"""

from __future__ import annotations

import numpy as np
from scipy.special import fdtri

#: It matters up to this many rows for each column. A robust covariance of more leaves out the
#: farthest rows, so their distances are those of new rows already.
ROWS_PER_COLUMN = {"mixed": 5, "clean": 20}
# Among the training rows no distance can pass a bound. So that a gross fault still stands out,
# the discount stops growing at the leverage that chance gives one row in a thousand.
_CHANCE, _MOST_THIN_LEVERAGE = 1e-3, 3.0
# A training row is still known after a trip through single precision. A new row that matches one
# by chance is no farther than that row, so little is lost.
_ROUNDING = 1e-6


def as_if_seen(
    squares: np.ndarray, errors: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Discount `squares_and_errors`, but for the training rows.

    Those are told by their squared distances, which ``seen`` holds in order.
    """
    n, d = len(seen), len(errors)
    nearest = seen[np.searchsorted(seen, squares * (1 - _ROUNDING)).clip(max=n - 1)]
    is_new = np.abs(nearest - squares) > _ROUNDING * squares
    is_new &= squares > 0
    if n > d:  # by the formula of Sherman and Morrison
        leverage = np.minimum(squares / (n - 1), d / (n - d) * fdtri(d, n - d, 1 - _CHANCE))
        within = leverage / (1 + leverage)
    else:  # a floored covariance bends only to the rows that pass the floor; the curve is fitted
        leverage = np.minimum(squares / (n - 1), _MOST_THIN_LEVERAGE)
        within = np.tanh(leverage)
    discount = np.divide(within * (n - 1) / n, leverage, out=np.ones(len(squares)), where=is_new)
    if n <= d:  # the floor keeps each cell's error small already
        return squares * discount, errors
    # A bad cell would also have widened its own column's usual error.
    own = errors**2 * np.divide(within, squares, out=np.zeros(len(squares)), where=is_new)
    return squares * discount, errors * discount / np.sqrt(1 - np.minimum(own, within))
