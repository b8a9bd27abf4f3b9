"""Order between two columns, and signs."""

import numpy as np
import polars as pl

from ad_table import detect

from .tables import flagged


def test_tails_that_cross_by_chance_break_no_rule():
    rng = np.random.default_rng(0)
    level = rng.normal(28, 10, 5_000)
    frame = pl.DataFrame({"level": level, "later": level + rng.normal(2.8, 1, 5_000)})
    assert (frame["level"] < 0).any()
    assert (frame["later"] < frame["level"]).any()
    assert flagged(detect(frame), "rule") == []
