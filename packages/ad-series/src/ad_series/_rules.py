"""When a series is stuck, and of which kind an event is: the same for a file and for a monitor.

They take plain numbers, so Python can call them, and so can a kernel, through ``helper``.
"""

from __future__ import annotations

from ._wording import EVENT_KINDS

SPIKE, DIP, SHIFT, STUCK, PATTERN, NO_DATA = range(len(EVENT_KINDS))
#: A spike or a dip lasts at most this many steps.
BRIEF = 5
#: A level has moved if it is this share of the way to the edge of the band.
MOVED = 0.5


def most_repeats(usual: float) -> float:
    """A run of one value is stuck beyond this length, if the longest ordinary run is ``usual``.

    >>> most_repeats(0), most_repeats(10)
    (8, 38)
    """
    return 8 + 3 * usual


def kind_of(stuck: float, peak: float, level: float, steps: int) -> int:
    """An event's place in ``EVENT_KINDS``.

    Parameters
    ----------
    stuck : the share of the event that is a run of one value.
    peak, level : its farthest reading and its median, less what was expected. At 1 or -1 they are
        on the edge of the band.
    steps : for how long it has lasted.

    >>> [EVENT_KINDS[kind_of(*facts)] for facts in [(0, -3, -3, 1), (0, 3, 2, 50), (0, 3, 0, 50)]]
    ['dip', 'shift', 'pattern']
    """
    if stuck > 0.5:
        return STUCK
    if steps <= BRIEF and abs(peak) > 1:
        return SPIKE if peak > 0 else DIP
    return SHIFT if abs(level) > MOVED else PATTERN
