"""Numbers such as -9999, which loggers write when they have no reading."""

from __future__ import annotations

import numpy as np

from ._limits import FAINT, FEW, SPANS, usual_range

#: The longest stretch that the slowest running median ignores.
BRIDGE = 2 * SPANS[-1]
_NINES = [
    (10**digits - 1) / 10**decimals for digits in range(3, 9) for decimals in range(digits - 2)
]
_INTEGER_LIMITS = [2**bits + less for bits in (15, 16, 31, 32) for less in (-1, 0)]
_SIGNED = [sign * size for size in _NINES + _INTEGER_LIMITS for sign in (-1, 1)]
_CODES = np.sort(np.array([*_SIGNED, -99.9, -99, -9, -1], float))


def placeholders_in(values: np.ndarray) -> np.ndarray:
    """The usual codes that recur far outside the range of the other values, however often.

    >>> placeholders_in(np.array([3.0, -999, 5, 4, -999, -999, 6])).tolist()
    [-999.0]
    """
    ordered = np.sort(values)
    codes = _CODES[ordered.searchsorted(_CODES, "right") - ordered.searchsorted(_CODES) > 1]
    others = ordered[~np.isin(ordered, codes)] if len(codes) else codes
    if len(others) < FEW:
        return codes[:0]
    low, _, high = usual_range(others)
    is_far = (codes < 2 * low - high) | (codes > 2 * high - low)
    # One as mild as -1 may be a reading: the band finds it if it is rare, and often it is a state.
    share = 1 - len(others) / len(values)
    is_plain = (np.abs(codes) > 100) | (others[0] >= 0 and FAINT < share < 0.5)
    return codes[is_far & is_plain] if high > low else codes[:0]


def bridged(values: np.ndarray, is_unusable: np.ndarray, far: float | None = None) -> np.ndarray:
    """Each unusable value takes the nearest usable one. Beyond ``BRIDGE`` steps it takes ``far``.

    >>> bridged(np.array([1.0, 9, 9, 9, 5]), np.array([0, 1, 1, 1, 0], bool))
    array([1., 1., 1., 5., 5.])
    """
    if not is_unusable.any():
        return values
    gaps = np.flatnonzero(is_unusable)
    known = np.concatenate(
        [[-2 * BRIDGE], np.flatnonzero(~is_unusable), [len(values) + 2 * BRIDGE]]
    )
    after = known.searchsorted(gaps)
    nearest = known[after - (gaps - known[after - 1] <= known[after] - gaps)]
    is_near, values = np.abs(nearest - gaps) <= BRIDGE, values.copy()
    if far is not None:
        values[gaps] = far
    values[gaps[is_near]] = values[nearest[is_near]]
    return values
