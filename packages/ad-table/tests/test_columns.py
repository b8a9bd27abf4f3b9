import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ad_table import InputError, detect
from ad_table._features.gaps import GapFiller
from ad_table._schema.number_format import DecimalEvidence, is_real_share

N = 300
rng = np.random.default_rng(1)
BASE = pl.DataFrame(rng.normal(size=(N, 2)), schema=["a", "b"])
BY_RELATIONS = {"detector": "mahalanobis", "set": {"robust": True}}

NOT_MEASUREMENTS = {
    "counter": np.arange(N),
    "countdown": 9000 - 10 * np.arange(N),
    "shuffled": rng.permutation(N),
    "filtered": np.sort(rng.choice(3 * N, N, replace=False)) + 50_000,
    "card": rng.integers(4 * 10**15, 5 * 10**15, N),
    "padded": [f"{i:05d}" for i in rng.integers(0, 3000, N)],
    "customerID": rng.integers(0, 40, N),
    "Invoice No.": rng.integers(0, 10**6, N),
    "zip_code": rng.integers(10_000, 99_999, N),
    "tag": [f"T{i}" for i in range(N)],
    "Seller ID": [f"v{i % 9}" for i in range(N)],
    "hash": [f"{i:x}" for i in rng.integers(2**40, 2**60, N)],
    "comment": [f"the customer rang about parcel {i % 70} today" for i in range(N)],
    "always": ["EUR"] * N,
    "same": np.ones(N),
    "nothing": [None] * N,
    "lists": [[1, 2]] * N,
}
MEASUREMENTS = {
    "sorted amounts": np.sort(rng.choice(10**6, N, replace=False)),
    "round prices": rng.integers(100, 999, N) * 1000,
    "age": rng.integers(18, 90, N),
    "paid": rng.integers(0, 500, N),
    "number_of_claims": rng.poisson(2, N),
    "mach number": rng.uniform(size=N),
    "error_code": rng.integers(0, 2, N),
    "month": [f"{i:02d}" for i in rng.integers(1, 13, N)],
    "sales to date": rng.integers(20_000, 70_000, N),
    "days past due date": rng.integers(0, 60, N),
    "NO": rng.poisson(30, N),
    "rare fee": [None] * (N - 20) + rng.uniform(size=20).tolist(),
    "often unknown": ["unknown" if i % 3 == 0 else str(i % 17) for i in range(N)],
}


@pytest.mark.parametrize("name", NOT_MEASUREMENTS)
@pytest.mark.usefixtures("no_cell_checks")
def test_a_column_that_measures_nothing_changes_no_score(name):
    result = detect(BASE.with_columns(pl.Series(name, NOT_MEASUREMENTS[name])))
    assert_array_equal(result.scores, detect(BASE).scores)
    assert not result.columns[2].used
    assert result.columns[2].why


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_that_resemble_ids_are_used(name):
    assert (
        detect(BASE.with_columns(pl.Series(name, MEASUREMENTS[name]))).columns[2].role == "number"
    )


def test_the_user_overrules():
    frame = BASE.with_columns(n=np.arange(N), word=pl.lit("w"), shop=np.arange(N) % 7)
    result = detect(frame, use=["n", "shop=category"], ignore=[" A "])
    roles = [column.role for column in result.columns]
    assert roles == ["ignored", "number", "number", "other", "category"]
    with pytest.raises(InputError, match="takes number, category, date"):
        detect(frame, use="shop=colour")
    with pytest.raises(InputError, match='--use: column "word" cannot be used'):
        detect(frame, use="word=number")
    with pytest.raises(InputError, match='--ignore: there is no column "wrd"; did you mean "word"'):
        detect(frame, ignore="wrd")


def test_a_named_id_is_not_judged_and_labels_the_rows():
    result = detect(BASE.with_columns(n=np.arange(N), label=pl.col("a") * 7), id="label")
    assert_array_equal(result.scores, detect(BASE).scores)
    top = result.suspects[0]
    assert top.id == str(BASE["a"][top.row - 1] * 7)


def test_a_series_keeps_a_count_that_is_named_like_an_id():
    frame = pl.DataFrame({"t": range(N), "case number": MEASUREMENTS["age"], "row no": range(N)})
    assert [column.role for column in detect(frame, time="t").columns] == ["time", "number", "id"]


def test_a_long_tail_is_no_anomaly_but_a_tiny_amount_is():
    amount = np.random.default_rng(4).lognormal(6, 1.2, 3000).round(2)
    amount[:2] = 0.02, -350
    result = detect(pl.DataFrame({"amount": amount}))
    assert result.columns[0].why == "log scale"
    assert result.flags[:2].all()
    assert result.flags.mean() < 0.01
    assert result.frame["reason"][0].startswith("amount 0.02 is low")


def test_an_exact_sum_of_skewed_columns_is_not_bent_by_logs():
    net, fee = np.random.default_rng(5).lognormal(6, 0.8, (2, 2000)).round(2)
    frame = pl.DataFrame({"net": net, "fee": fee, "gross": net + fee})
    assert [column.why for column in detect(frame).columns] == ["", "", ""]
    assert [column.why for column in detect(frame.drop("gross")).columns] == ["log scale"] * 2


def test_fills_are_the_gaussian_conditional_mean():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(2000, 5)) @ rng.normal(size=(5, 5)) + 1e6
    values[rng.uniform(size=values.shape) < 0.2] = np.nan
    filler = GapFiller.learn(values)
    covariance = np.linalg.inv(filler.precision) * np.outer(filler.scale, filler.scale)
    for row, filled in zip(values[:100], filler.fill(values[:100]), strict=True):
        gap = np.isnan(row)
        weights = np.linalg.solve(covariance[~gap][:, ~gap], (row - filler.centre)[~gap])
        expected = filler.centre[gap] + covariance[gap][:, ~gap] @ weights
        assert_allclose(filled[gap], expected, atol=1e-5, rtol=0)
        assert_array_equal(filled[~gap], row[~gap])


@pytest.mark.parametrize("share", [0.05, 0.4, 0.85])
@pytest.mark.parametrize("options", [{}, BY_RELATIONS])
def test_gaps_flag_neither_their_own_rows_nor_the_others(share, options):
    rng = np.random.default_rng(3)
    net, tax = rng.normal(100, 20, 2000), rng.normal(20, 2, 2000)
    whole = {"net": net, "tax": tax, "gross": net + tax, "noisy": net + rng.normal(0, 2, 2000)}
    whole["noisy"][0] += 40
    gaps = rng.uniform(size=2000) < share
    gaps[0] = False
    for name in ("gross", "noisy"):
        result = detect(
            pl.DataFrame({**whole, name: np.where(gaps, np.nan, whole[name])}), **options
        )
        assert result.flags[0]
        assert result.flags[gaps].mean() <= 0.02
        assert result.flags[~gaps].mean() <= 0.02


def test_with_fewer_rows_than_columns_the_anomalies_do_not_shape_the_fills():
    rng = np.random.default_rng(6)
    values = rng.normal(size=(40, 1)) + 0.1 * rng.normal(size=(40, 60))
    values[:3] = 100 * rng.normal(size=(3, 60))
    filler = GapFiller.learn(values)
    assert filler.scale.max() < 2
    row = np.full((1, 60), 1.5)
    row[0, 7] = np.nan
    assert filler.fill(row)[0, 7] == pytest.approx(1.5, abs=0.2)


def test_a_wide_table_s_gaps_take_their_conditional_means():
    rng = np.random.default_rng(8)
    values = rng.normal(size=(900, 4)) @ rng.normal(size=(4, 300)) + rng.normal(size=(900, 300))
    values[rng.uniform(size=values.shape) < np.linspace(0, 0.12, 900)[:, None]] = np.nan
    filler = GapFiller.learn(values)
    covariance = np.linalg.inv(filler.precision) * np.outer(filler.scale, filler.scale)
    for row, filled in zip(values[::30], filler.fill(values)[::30], strict=True):
        gap = np.isnan(row)
        weights = np.linalg.solve(covariance[~gap][:, ~gap], (row - filler.centre)[~gap])
        assert_allclose(
            filled[gap], filler.centre[gap] + covariance[gap][:, ~gap] @ weights, 0, 1e-6
        )


def test_a_column_with_one_value_in_many_rows_is_filled_with_that_value():
    values = np.random.default_rng(7).normal(size=(200_000, 6))
    values[:, 1:] = np.nan
    values[np.arange(1, 6) * 1000, np.arange(1, 6)] = 70
    assert_array_equal(GapFiller.learn(values).fill(values[:3])[:, 1:], 70)


@pytest.mark.parametrize("seed", range(20))
def test_the_quick_reading_of_the_decimal_mark_agrees_with_the_full_one(seed):
    rng = np.random.default_rng(seed)
    forms = ["12", "1.234", "0.125", "1234.567", "3.5", "7.", ".25", "2.71828", "1.500e3", "-4.250"]
    cells = pl.Series(rng.choice(forms, rng.integers(1, 40), p=rng.dirichlet([0.2] * len(forms))))
    quick, full = DecimalEvidence.of_plain(cells), DecimalEvidence.of(cells)
    assert quick.mark == full.mark
    assert is_real_share(quick.cells, len(cells)) == is_real_share(full.cells, len(cells))
    assert quick.mark or quick.doubtful == full.doubtful


def test_a_gap_in_a_mostly_zero_column_is_zero():
    fee = np.where(BASE["a"].to_numpy() > 0.8, 5.0, 0.0)
    fee[:10] = np.nan
    values = np.c_[BASE.to_numpy(), fee]
    assert_array_equal(GapFiller.learn(values).fill(values)[:10, 2], 0)


@pytest.mark.parametrize("label", ["Total", ""])
def test_units_and_totals_rows_are_kept_but_not_judged(rows, save, clean, label):
    totals = ["", label, *(f"{sum(float(row[i]) for row in rows[1:]):.2f}" for i in (2, 3)), ""]
    result = detect(save([rows[0], ["", "", "pcs", "EUR", "d"], *rows[1:], totals]))
    assert_array_equal(result.scores[1:-1], clean.scores)
    for row, rank in ((0, 61), (61, 62)):
        assert result.verdicts.row(row)[:3] == (clean.scores.min(), rank, False)
        assert result.frame["reason"][row].startswith("not judged")
    assert sum("did not judge" in note for note in result.notes) == 2


def test_a_sum_of_few_terms_is_a_total_only_if_labelled():
    def last_reason(label):
        frame = pl.DataFrame({"what": ["x"] * 20 + [label], "cost": [0] * 18 + [3, 4, 7]})
        return detect(frame).frame["reason"][-1]

    assert last_reason("Grand total").startswith("not judged")
    assert last_reason("x").startswith("cost 7 is high")
