"""One column, or a pair, decides another."""

import numpy as np
import polars as pl
import pytest

from ad_table import TableDetector, detect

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


@pytest.mark.parametrize("spelt", ["ＭＡＤＩＳＯＮ", "madison", " Madison"])  # noqa: RUF001
def test_another_way_to_write_the_usual_value_breaks_nothing(spelt):
    frame = invoices()
    later = planted(frame, "city", spelt, [row := frame["city"].index_of("Madison")])
    assert detect(later).findings.filter(C("kind").is_in(OWN_KINDS)).is_empty()
    detector = TableDetector().fit(frame)
    scores = [detector.anomaly_score([each.row(row, named=True)]) for each in (frame, later)]
    assert scores[0] == scores[1]


def purchases(second_locations):
    """400 shops in 40 zip codes. Some also sell from elsewhere, once or several times."""
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 400, 12_000)
    place = shop % 40
    for n in range(second_locations):
        place[np.flatnonzero(shop == n)[: 1 + n % 3]] = (n + 11) % 40
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 9)) for _ in range(460)]
    shops, zips, states = np.split(np.array(names), [400, 440])
    frame = pl.DataFrame({"shop": shops[shop], "zip": zips[place], "state": states[place // 2]})
    return frame.with_columns(amount=rng.uniform(5, 90, len(shop)).round(2))


def test_where_second_locations_are_usual_only_a_wrong_state_is_flagged():
    frame = purchases(40)
    other = frame.filter(C("state") != frame["state"][500])["state"][0]
    assert flagged(detect(planted(frame, "state", other, [500])), "dependency") == [500]


def test_a_second_location_is_flagged_where_no_other_shop_has_one():
    assert len(flagged(detect(purchases(1)), "dependency")) == 1
