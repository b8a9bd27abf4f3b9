"""One column, or a pair, decides another."""

import numpy as np
import polars as pl

from ad_table import detect

from .tables import OWN_KINDS, ROWS, C, flagged, invoices, planted


def test_leanings_and_measured_counts_are_not_even_listed():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 150, ROWS)
    kind = np.where(rng.random(ROWS) < np.where(day % 4, 0.92, 0.3), "single", "party")
    frame = pl.DataFrame(
        {"day": [f"d{n}" for n in day], "kind": kind, "guests": rng.integers(0, ROWS, ROWS)}
    )
    assert detect(frame).findings.filter(C("kind").is_in(OWN_KINDS)).is_empty()


def test_a_pair_of_columns_decides_a_third():
    zones = (C("city").rank("dense") + C("channel").rank("dense")) % 3
    frame = invoices(n=4_000).with_columns(zone=pl.format("zone {}", zones))
    result = detect(planted(frame, "zone", pl.format("zone {}", (zones + 1) % 3), [50]))
    assert flagged(result, "dependency") == [50]
