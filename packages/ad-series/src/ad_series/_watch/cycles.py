"""Find a series' own cycle, such as a machine's, and let it take the place of the day."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._calendar import DAY, WEEK
from .state import CELL_SECONDS, CELLS_A_DAY, HISTORY

# Searches grow further apart, from about the first number of readings up to the second.
_FIRST_SEARCH, _LONGEST_PAUSE = 128, 8 * HISTORY


@helper
def follow_the_day(s: Any) -> None:
    s.cell_seconds, s.cycle_cells = CELL_SECONDS, CELLS_A_DAY
    # Series that began together must not all search in one update.
    s.next_search = _FIRST_SEARCH + s.lot % _FIRST_SEARCH


@helper
def wants_search(s: Any, x: float) -> bool:
    """Keep the reading. If the forecasts miss by less than a step, only noise is left."""
    s.history[s.readings % HISTORY] = x
    if s.readings < s.next_search:
        return False
    s.next_search = s.readings + min(s.readings, _LONGEST_PAUSE)
    return bool(s.typical_error > s.usual_step)


def search(s: Any) -> None:
    """Change the record ``s`` to the cycle of its latest readings, if that halves the error."""
    from .._periods import find_periods  # SciPy is slow to import, and most runs do not get here

    count = min(s["readings"], HISTORY)
    x = np.roll(s["history"], -s["readings"])[-count:].astype(np.float64)
    x = x.clip(*np.sort(x)[[count // 100, -1 - count // 100]])
    period = int(find_periods(x[None])[0, 1])
    seconds = period * s["usual_gap"]
    if not period or _is_in_the_calendar(seconds, s["usual_gap"]):
        seconds, cells = DAY, CELLS_A_DAY
    elif 2 * np.std(x[period:] - x[:-period]) < s["typical_error"] * np.sqrt(np.pi / 2):
        cells = min(period, CELLS_A_DAY)
    else:
        return
    if seconds / cells != s["cell_seconds"] or cells != s["cycle_cells"]:
        s["cell_seconds"], s["cycle_cells"], s["cell_readings"] = seconds / cells, cells, 0


def _is_in_the_calendar(seconds: float, gap: float) -> bool:
    """Whether days or weeks hold a whole number of such cycles, and their cells can show them."""
    counts = np.array([DAY, WEEK if seconds > DAY else DAY]) / seconds
    return bool(10 * gap > CELL_SECONDS and (abs(counts - counts.round().clip(1)) < 0.05).any())
