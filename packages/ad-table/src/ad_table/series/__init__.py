"""Rows with times: put them in order, score each series, and report events.

``clock`` learns the spacing of the times, ``steps`` lays rows out on it, ``filling`` bridges the
gaps, ``fitted`` is the detector of one series, ``model`` holds one for each, ``findings`` and
``account`` hold the outcome, and ``reasons`` words it.
"""

from ad_table.series.findings import Event, Findings
from ad_table.series.model import SeriesModel, SeriesRows, fit_series

__all__ = ["Event", "Findings", "SeriesModel", "SeriesRows", "fit_series"]
