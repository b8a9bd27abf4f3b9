"""Rows with times: put them in order, score each series, and report events.

``clock`` learns the spacing of the times, ``steps`` lays rows out on it, ``filling`` bridges the
gaps, ``model`` fits and scores one detector per series, ``findings`` holds the outcome, and
``reasons`` words it.
"""

from ad_table.series.findings import Event, Findings
from ad_table.series.model import SeriesModel, SeriesRows, fit_series

__all__ = ["Event", "Findings", "SeriesModel", "SeriesRows", "fit_series"]
