"""The record that is kept for each series, and the record of an alert line.

A new series is all zeros. The records may come from a file and kernels check no bounds, so every
index that is derived from a field is taken modulo the length of its array.
"""

from __future__ import annotations

import numpy as np

from .._calendar import DAY
from .._medians import CYCLES

#: Earlier days are kept as means of five minutes, for a little over two weeks.
CELL_SECONDS, CELLS = 300, 4096
CELLS_A_DAY = DAY // CELL_SECONDS
#: The latest readings are kept in rings: a short one for the level, and a long one to find cycles.
WINDOW, HISTORY = 16, 2048
#: The number of views, which ``views`` names, and of the blocks whose extremes they keep.
VIEWS, BLOCKS = 11, 96
#: The most evidence in each half hour is kept for two months.
SLOT_SECONDS, DAYS = 1800, 64
SLOTS_A_DAY = DAY // SLOT_SECONDS

_F, _I = np.float64, np.int64

#: What a series has learned about its values. It starts afresh if they turn out to be a counter's.
LEARNED = [
    ("readings", _I),
    ("origin", _F),  # is taken off every value, so that float32 keeps the digits that vary
    ("previous", _F),
    # cycles.py
    ("lot", _I),
    ("next_search", _I),
    ("cell_seconds", _F),
    ("cycle_cells", _I),
    # forecast.py
    ("cell", _I),
    ("first_cell", _I),
    ("cell_readings", _I),
    ("has_season", _I),
    ("season", _F, (3,)),
    ("season_low", _F),
    ("season_high", _F),
    ("mean_error", _F, (3,)),
    ("level", _F, (3,)),
    ("recent", _F, (3, WINDOW)),
    ("smooth", _F, (3, WINDOW)),
    ("votes", _F, (2 * CYCLES + 1,)),
    # views.py, limits.py and evidence.py
    ("views", _F, (VIEWS,)),
    ("centre", _F, (VIEWS,)),
    ("record", _F, (VIEWS, 2)),
    ("held", _F, (VIEWS, 2)),
    ("limit", _F, (VIEWS, 2)),
    ("quiet", _F, (2, VIEWS)),
    ("shares", _F, (VIEWS,)),
    ("block_peak", _F, (2, VIEWS)),
    ("rare", _F, (2,)),
    ("tail_length", _F, (2,)),
    ("spikiness", _F),
    ("last_peak", _F, (VIEWS, 2)),
    ("block_sum", _F, (VIEWS,)),
    ("block_size", _F, (VIEWS,)),
    ("last_size", _F, (VIEWS,)),
    ("view_blocks", _I, (VIEWS,)),
    ("block_readings", _I),
    ("block_alerted", _I),
    ("blocks", _I),
    ("slow_level", _F),
    ("usual_step", _F),
    ("off_season", _F),
    ("local_noise", _F),
    ("typical_error", _F),
    ("resolution", _F),
    ("changes", _I),
    ("goes_negative", _I),
    ("run", _I),
    ("is_stuck", _I),
    ("run_start", _F),
    ("longest_run", _F, (2,)),
    # routine.py
    ("slot", _I),
    ("first_slot", _I),
    # alerts.py
    ("rise_start", _F),
    ("is_rising", _I),
    ("level_before", _F, (3,)),
    ("band_before", _F, (2,)),
    ("movement_before", _F),
    ("shift_memory", _I),
]

SERIES = np.dtype(
    [
        # silence.py
        ("arrivals", _I),
        ("time", _F),
        ("time_before", _F),
        ("resumed", _F),
        ("usual_gap", _F),
        ("longest_gaps", _F, (3,)),
        ("deadline", _F),
        ("heard", _F),
        ("is_silent", _I),
        ("lived", _F),
        ("wanted_until", _F),
        ("is_forgotten", _I),
        # loop.py
        ("total", _F),
        ("is_counter", _I),
        ("rises", _I),
        ("restarts", _I),
        ("other_falls", _I),
        # The latest reading as it was judged, and the open alert.
        ("value", _F),
        ("expected", _F),
        ("is_open", _I),
        ("kind", _I),
        ("start", _F),
        ("age", _I),
        ("calm", _I),
        ("steady", _I),
        ("peak_score", _F),
        *LEARNED,
        ("cells", np.float32, (CELLS,)),
        ("history", np.float32, (HISTORY,)),
        ("peaks", np.float32, (VIEWS, 2, BLOCKS)),
        ("ranked", np.float32, (VIEWS, 2, BLOCKS)),
        ("alerted", np.uint8, (BLOCKS,)),
        ("slots", np.uint8, (DAYS * SLOTS_A_DAY,)),
        ("month_days", np.int16, (DAYS,)),
    ],
    align=True,
)

#: ``ending`` is 0 for a line that opens an alert; otherwise one of the four below.
LINE = np.dtype(
    [
        *((name, _I) for name in ("series", "ending", "kind", "readings", "is_counter")),
        *((name, _F) for name in ("time", "start", "value", "expected", "low", "high")),
        *((name, _F) for name in ("level", "movement", "score")),
    ]
)
RECOVERED, SETTLED, FELL_SILENT, FORGOTTEN = 1, 2, 3, 4
