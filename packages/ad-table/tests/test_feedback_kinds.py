"""Each kind of finding can be cleared or accepted, and that spares no other error of its kind."""

import numpy as np
import polars as pl
import pytest

import ad_table
from ad_table import detect

ROWS = 1_200
FINE, COPY, OTHER = 100, 1_100, 700


def invoices(seed):
    random = np.random.default_rng(seed)
    city, net = random.integers(0, 3, ROWS), random.uniform(20, 60, ROWS).round(2)
    fee = random.uniform(1, 30, ROWS).round(2)
    return pl.DataFrame(
        {
            "invoice": [f"IN-{100_000 + ROWS * seed + row}" for row in range(ROWS)],
            "city": np.array(["Springfield", "Riverside", "Georgetown"])[city],
            "state": np.array(["IL", "CA", "TX"])[city],
            "channel": random.choice(["telephone", "website"], ROWS),
            "zip": [f"K{n}" for n in random.integers(1000, 9999, ROWS)],
            "day": np.datetime64("2024-01-01") + random.integers(0, 300, ROWS),
            "net": net,
            "fee": fee,
            "total": (net + fee).round(2),
            "weight": random.uniform(30, 50, ROWS).round(1),
        }
    ).cast(pl.String)


def with_cells(frame, changes):
    for row, cells in changes.items():
        for name, value in cells.items():
            frame[row, name] = value
    return frame


def sums(total):
    return {"net": "40.0", "fee": "15.0", "total": total}


PLACE = {"city": "Riverside", "state": "CA", "channel": "website"}
ENTRY = {**PLACE, "zip": "K1234", "day": "2024-05-06", **sums("55.0"), "weight": "41.0"}
# The cells of a finding that is fine, and those of another one that is not.
KINDS = {
    "rule:total": (sums("55.5"), sums("54.1")),
    "dependency:state": (
        {"city": "Riverside", "state": "TX"},
        {"city": "Springfield", "state": "TX"},
    ),
    "format:zip": ({"zip": "K12-34"}, {"zip": "K56-78"}),
    "format:weight": ({"weight": "4o.5"}, {"weight": "3l.5"}),
    "spelling:channel": ({"channel": "telephon"}, {"channel": "telefhone"}),
    "placeholder:weight": ({"weight": "-1"}, {"weight": "-9999"}),
    "extreme:weight": ({"weight": "700"}, {"weight": "81234"}),
    "date:day": ({"day": "2042-03-04"}, {"day": "2061-03-04"}),
    "missing:channel": ({"channel": None}, None),
    "duplicate:invoice": ({"invoice": "IN-900001"}, {"invoice": "IN-900002"}),
    "duplicate": (ENTRY, {**ENTRY, "weight": "38.0"}),
}


def spoilt(problem, seed):
    """The table, and the rows that should stay flagged."""
    fine, other = KINDS[problem]
    others = [OTHER, OTHER + 1][: 1 + problem.startswith("duplicate")] if other else []
    changes = {FINE: fine, COPY: fine} | dict.fromkeys(others, other)
    return with_cells(invoices(seed), changes), set(others)


def flagged(result):
    return set(np.flatnonzero(result.flags).tolist())


@pytest.mark.parametrize("batch_rows", [None, 500])
@pytest.mark.parametrize("problem", KINDS)
def test_a_no_holds_for_its_values_alone_here_and_in_a_later_file(problem, batch_rows, tmp_path):
    frame, left = spoilt(problem, 0)
    verdict = pl.DataFrame({"row": [FINE + 1], "verdict": "no"})
    result = detect(frame, feedback=verdict, batch_rows=batch_rows, save=tmp_path / "m.ad")
    assert flagged(result) == left
    later = spoilt(problem, 1)[0].rename(str.upper)
    assert flagged(ad_table.score(tmp_path / "m.ad", later, batch_rows=batch_rows)) == left


@pytest.mark.parametrize("problem", KINDS)
def test_an_accepted_problem_is_gone_and_the_others_stay(problem, tmp_path):
    frame, left = spoilt(problem, 0)
    unrelated = {5: {"net": None}}
    assert flagged(detect(with_cells(frame, unrelated))) == {5, FINE, COPY, *left}
    assert flagged(detect(frame, accept=problem, save=tmp_path / "m.ad")) == {5}
    later = with_cells(spoilt(problem, 1)[0], unrelated)
    result = ad_table.score(tmp_path / "m.ad", later, batch_rows=500)
    assert result.problems["kind", "column"].rows() == [("missing", "net")]


def test_a_declared_rule_can_be_cleared_for_a_value():
    frame = with_cells(
        invoices(0), {FINE: {"weight": "51"}, COPY: {"weight": "51"}, OTHER: {"weight": "52"}}
    )
    verdict = pl.DataFrame({"row": [FINE + 1], "verdict": "no"})
    assert flagged(detect(frame, rules="weight <= 50", feedback=verdict)) == {OTHER}


def test_a_row_with_one_finding_accepted_still_ranks_by_its_other():
    changes = {FINE: {**sums("55.5"), "zip": "K12-34"}, OTHER: {"weight": "150"}}
    result = detect(with_cells(invoices(0), changes), accept="format")
    assert np.argsort(-result.scores)[:2].tolist() == [FINE, OTHER]


@pytest.mark.parametrize("batch_rows", [None, 500])
def test_the_detector_learns_from_a_no_beside_a_yes(batch_rows, tmp_path):
    X = np.random.default_rng(0).normal(size=(1500, 4))
    X[:180, :2] += 5
    X[:180, 2] += np.where(np.arange(180) < 60, 1.5, -1.5)
    frame = pl.DataFrame(X.round(3))
    yes = pl.DataFrame({"row": range(1, 11), "verdict": "yes"})
    no = pl.DataFrame({"row": range(61, 71), "verdict": "no"})
    before = detect(frame, feedback=yes, batch_rows=batch_rows).flags
    after = detect(frame, feedback=[yes, no], batch_rows=batch_rows, save=tmp_path / "m.ad").flags
    assert after[70:180].sum() < before[70:180].sum() / 3
    assert after[10:60].mean() > 0.6
    again = ad_table.score(tmp_path / "m.ad", frame).flags
    assert again[70:].tolist() == after[70:].tolist()
    result = detect(frame, feedback=no, detector="auto-labelled", batch_rows=batch_rows)
    assert not result.flags[60:70].any()


def test_an_accepted_rule_does_not_hide_a_gross_value_in_one_of_its_terms():
    changes = {FINE: sums("55.5"), OTHER: {"net": "81234"}}
    assert flagged(detect(with_cells(invoices(0), changes), accept="rule")) == {OTHER}
