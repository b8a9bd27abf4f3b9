"""The one scale of all findings.

Below 1 a finding is only listed. From 1 it flags its row. Up to 2 it is unusual, and from 2 the
table itself shows that it is wrong: it breaks a rule, or misspells a common value.
"""

from typing import Any

import numpy as np

#: A finding that scores less is not worth listing.
WEAKEST = 0.3
FLAGGED = 1.0
CERTAIN = 2.0
HIGHEST = 3.0


def by_share(share: Any, flagged_below: float, most: float = HIGHEST) -> np.ndarray:
    """The score for breaking a pattern that ``share`` of the rows break.

    It is 1 at ``flagged_below``, and rises with each tenfold fall towards ``most``.

    >>> [round(float(by_share(share, 0.01)), 1) for share in (0.1, 0.01, 0.001)]
    [0.3, 1.0, 2.0]
    """
    ratio = flagged_below / np.maximum(share, 1e-300)
    room, tenfolds = most - FLAGGED, np.log10(np.maximum(ratio, 1))
    return np.where(ratio > 1, FLAGGED + room * tenfolds / (tenfolds + room / 2), np.sqrt(ratio))


def percent(share: float) -> str:
    """A share that is not all is never rounded up to 100%.

    >>> percent(0.9), percent(0.99996), percent(1)
    ('90%', '99.9%', '100%')
    """
    return f"{np.floor(1000 * share + 1e-9) / 10:g}%"
