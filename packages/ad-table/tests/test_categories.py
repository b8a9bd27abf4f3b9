import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ad_table import detect

N = 1500
COUNTRIES = {"Lyon": "FR", "Nice": "FR", "Bonn": "DE", "Kiel": "DE", "Bari": "IT", "Oslo": "NO"}


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    city = rng.choice(list(COUNTRIES), N).tolist()
    return {
        "amount": rng.normal(100, 10, N).round(2).tolist(),
        "damage": rng.choice(["None", "Minor", "NA"], N, p=[0.8, 0.12, 0.08]).tolist(),
        "city": city,
        "country": [COUNTRIES[name] for name in city],
        "urgent": (rng.random(N) < 0.1).tolist(),
    }


def test_minorities_are_not_anomalies_and_none_is_a_value(cells):
    result = detect(pl.DataFrame(cells))
    assert result.flags.mean() <= 0.01
    uses = [(use.role, use.why, use.gaps) for use in result.columns]
    assert uses[1] == ("category", "3 values", 0)
    assert uses[4] == ("boolean", "", 0)


@pytest.mark.usefixtures("no_cell_checks")
def test_a_rare_value_is_flagged_and_named(cells):
    cells["damage"][5] = "Minr"
    top = detect(pl.DataFrame(cells)).suspects[0]
    assert (top.row, top.flagged) == (6, True)
    assert top.reason.startswith("damage Minr is rare (1 of 1,500 rows)")


@pytest.mark.usefixtures("no_cell_checks")
def test_two_ordinary_values_that_never_meet_are_both_named(cells):
    cells["city"][5], cells["country"][5] = "Bonn", "IT"
    top = detect(pl.DataFrame(cells)).suspects[0]
    assert (top.row, top.flagged) == (6, True)
    first = top.reason.split(" (")[0]
    assert first in ("country IT is rare for city Bonn", "city Bonn is rare for country IT")


def test_a_category_that_a_number_decides(cells):
    cells["band"] = ["high" if amount > 100 else "low" for amount in cells["amount"]]
    cells["amount"][5], cells["band"][5] = 92.0, "high"
    result = detect(pl.DataFrame(cells), use="band=category")
    assert result.frame["reason"][5].startswith("band high is rare for amount 92.00")


def test_rare_values_are_no_finding_where_they_are_usual(cells):
    cells["product"] = [f"p{n}" for n in np.random.default_rng(1).zipf(1.3, N)]
    result = detect(pl.DataFrame(cells))
    assert result.columns[-1].role == "category"
    assert result.flags.mean() <= 0.01


def test_case_spaces_and_types_do_not_make_new_values(cells):
    expected = detect(pl.DataFrame(cells)).scores
    cells["damage"][7] = f" {cells['damage'][7].upper()} "
    cells["urgent"] = ["TRUE" if urgent else "FALSE" for urgent in cells["urgent"]]
    frame = pl.DataFrame(cells).with_columns(pl.col("city").cast(pl.Categorical))
    assert_array_equal(detect(frame).scores, expected)


@pytest.mark.usefixtures("no_cell_checks")
def test_an_empty_cell_is_a_gap_and_no_finding(cells):
    cells["damage"][5], cells["city"][6] = "", None
    result = detect(pl.DataFrame(cells))
    assert [use.gaps for use in result.columns[1:3]] == [1, 1]
    assert not result.flags[5:7].any()


@pytest.mark.parametrize("options", [{}, {"detector": "knn", "set": {"n_neighbors": 1}}])
def test_ordinary_categories_leave_the_scores_of_the_numbers_alone(cells, options):
    frame = pl.DataFrame(cells).select("amount", "city", "country")
    expected = detect(frame.select("amount"), **options).scores
    assert_array_equal(detect(frame, **options).scores, expected)


@pytest.mark.parametrize("detector", ["iforest", "ecod", "pca"])
def test_a_share_changes_no_score_and_any_detector_sees_a_rare_value(cells, detector):
    cells["damage"][5], cells["days"] = "Minr", np.sin(np.arange(N))
    result = detect(pl.DataFrame(cells), detector=detector)
    assert result.flags[5]
    by_share = detect(pl.DataFrame(cells), detector=detector, contamination=0.1)
    assert_array_equal(by_share.scores, result.scores)
    assert by_share.flags.sum() == N // 10


def test_a_table_without_numbers(cells):
    del cells["amount"]
    cells["city"][5] = "Atlantis"
    result = detect(pl.DataFrame(cells))
    assert (result.suspects[0].row, result.flags.sum()) == (6, 1)
    assert max(result.parts(np.array([5])).items(), key=lambda part: part[1][0])[0] == "city"


def test_known_cases_teach_a_category(cells):
    bad = (np.array(cells["city"]) == "Oslo") & np.array(cells["urgent"])
    known = bad & (np.cumsum(bad) <= 10)
    result = detect(pl.DataFrame(cells | {"k": known, "y": bad}), known="k", truth="y")
    assert result.grade.auroc > 0.98
    assert "is common among the known anomalies" in result.suspects[0].reason


def test_beside_a_catch_all_no_value_is_rare():
    rng = np.random.default_rng(0)
    plane = rng.integers(0, 100, 8_000)
    carrier, tail = np.array(list("ABCD"))[plane % 4], np.char.add("N", plane.astype(str))
    tail[:80], carrier[:80] = "other", list("A" * 40 + "B" * 38 + "CC")
    carrier[100] = "A" if carrier[100] != "A" else "B"
    frame = pl.DataFrame({"plane": tail, "carrier": carrier, "delay": rng.normal(size=8_000)})
    assert np.flatnonzero(detect(frame).flags).tolist() == [100]
