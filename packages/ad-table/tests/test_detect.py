from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, roc_auc_score

import ad_core
from ad_table import InputError, detect
from ad_table._features.row_order import canonical_order


def numbers(rows):
    return np.array([row[2:5] for row in rows[1:]], dtype=float)


def fitted_on(values, name, known=None, **params):
    """With the rows in the order that every fit has them in; and their scores."""
    order = canonical_order(SimpleNamespace(numbers=values), known, np.ones(len(values), bool))
    labels = None if known is None else known[order].astype(int)
    detector = ad_core.create(name, random_state=0, **params).fit(values[order], labels)
    return detector, detector.train_scores_[np.argsort(order)]


def with_column(rows, name, cells):
    return [[*row, cell] for row, cell in zip(rows, [name, *cells], strict=True)]


@pytest.mark.usefixtures("no_cell_checks")
def test_the_default_is_auto_and_plain_numbers_reach_it_unchanged(rows, save):
    clean = detect(save(rows), ignore="shop")
    detector, scores = fitted_on(numbers(rows), "auto")
    assert_allclose(clean.scores, scores)
    assert_array_equal(clean.flags, detector.is_anomaly(numbers(rows)))
    order = np.argsort(clean.frame["anomaly_rank"].to_numpy())
    assert_array_equal(order, np.argsort(-clean.scores, kind="stable"))


@pytest.mark.usefixtures("no_cell_checks")
def test_detector_and_settings_reach_the_detector(rows, save):
    result = detect(save(rows), detector="mahalanobis", set={"robust": True}, ignore="shop")
    robust = ad_core.create("mahalanobis", robust=True)
    assert_allclose(result.scores, robust.fit(numbers(rows)).train_scores_)
    result = detect(save(rows), detector="pca", ignore="shop")
    assert_allclose(result.scores, ad_core.create("pca").fit(numbers(rows)).train_scores_)


def test_a_random_detector_repeats_unless_told_otherwise(rows, save):
    first, again, other = (
        detect(save(rows), detector="iforest", set=settings).scores
        for settings in ({}, {}, {"random_state": 1})
    )
    assert_array_equal(first, again)
    assert (first != other).any()


def test_a_share_is_met_also_with_gaps(rows, save):
    for row in rows[30:50]:
        row[4] = ""
    assert detect(save(rows), contamination=0.25).flags.sum() == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "mahalanobs"}, "did you mean 'mahalanobis'"),
        ({"set": {"depth": 3}}, "no parameter 'depth'"),
        ({"set": {"training": "very"}}, "training must be"),
        ({"date_order": "ymd"}, "--date-order"),
        ({"train_rows": 2}, "--train-rows takes"),
        ({"train_rows": 61}, "in.csv has 60 rows"),
        ({"by": "shp"}, '--by: .* did you mean "shop"'),
        ({"by": "shop", "truth": "shop=Café"}, "cannot serve --truth and --by"),
        ({"time": "shop"}, "neither dates nor numbers"),
        ({"time": "days", "detector": "pca"}, "drop --time"),
        ({"contamination": 5}, "contamination must be"),
        ({"detector": "auto-labelled"}, "--known"),
        ({"decimal": "dot"}, "--decimal"),
        ({"truth": "shop"}, r'holds "Café", .*--truth shop=VALUE'),
        ({"truth": "shop=Pub"}, 'no row has "Pub"'),
        ({"known": "shp=Café"}, 'did you mean "shop"'),
        ({"known": "shop=Café", "truth": "shop=Café"}, "no anomaly outside the --known rows"),
    ],
)
def test_mistakes_name_their_cause(rows, save, options, message):
    with pytest.raises(InputError, match=message):
        detect(save(rows), **options)


def test_reasons_speak_of_the_users_columns(rows, clean):
    low, high = np.quantile(numbers(rows)[:, 1], [0.05, 0.95], method="nearest")
    first, second = clean.suspects[:2]
    assert (first.row, first.id, second.row) == (8, "007", 21)
    assert first.reason == f"amount 48,200.25 is high (typically {low:,.2f} to {high:,.2f})"
    assert "amount 4,000.50" in second.reason
    assert "items 60" in second.reason


def test_a_broken_relation_names_a_partner_that_sits_at_its_centre():
    rng = np.random.default_rng(0)
    amount = rng.uniform(0, 1000, 500)
    frame = {"days": rng.normal(size=500), "amount": amount, "tax": rng.normal(amount / 5, 1)}
    frame["amount"][0], frame["tax"][0], frame["days"][0] = 500, 40, 1.5
    reason = detect(pl.DataFrame(frame)).suspects[0].reason
    assert reason == "tax 40 is low for amount 500 (typically about 100)"


def test_closely_tied_columns_do_not_crowd_out_the_real_fault():
    rng = np.random.default_rng(0)
    net = rng.normal(size=500)
    frame = {"net": net, "gross": rng.normal(net, 0.005), "days": rng.normal(size=500)}
    frame["net"][0], frame["gross"][0], frame["days"][0] = 2, 2.0075, 9
    assert detect(pl.DataFrame(frame)).frame["reason"][0].startswith("days 9.00 is high")


def test_a_reason_never_rounds_away_its_point():
    values = np.r_[np.zeros(97), 0.0004, 50, 100]
    reasons = [suspect.reason for suspect in detect(pl.DataFrame({"x": values})).suspects]
    assert "x 0.0004 is high (typically 0)" in reasons


def test_only_flagged_and_top_rows_are_explained(rows, save):
    for share, explained in ((0.05, 10), (0.25, 15)):
        frame = detect(save(rows), contamination=share).frame
        assert frame["reason"].is_not_null().equals(frame["anomaly_rank"] <= explained)


@pytest.mark.parametrize(
    ("yes", "no", "spec"),
    [
        ("1", "0", "y"),
        ("1.0", "0.0", "y=1"),
        ("TRUE", "FALSE", "Y"),
        ("x", "", "y"),
        (" Bad", "good", "y=bad"),
        ("a=b", "None", "y=a=b"),
    ],
)
def test_truth_grades_and_is_no_feature(rows, save, clean, yes, no, spec):
    truth = np.isin(np.arange(60), [7, 20, 33])
    result = detect(save(with_column(rows, "y", np.where(truth, yes, no))), truth=spec)
    assert_array_equal(result.scores, clean.scores)
    assert result.grade.auroc == pytest.approx(roc_auc_score(truth, clean.scores))
    assert result.grade.average_precision == pytest.approx(
        average_precision_score(truth, clean.scores)
    )
    assert (result.grade.rows, result.grade.anomalies) == (60, 3)
    assert result.grade.caught == clean.flags[truth].sum() > 0


def test_rows_without_a_label_are_not_graded(rows, save):
    labels = ["0"] * 7 + ["1"] + [""] * 52
    assert detect(save(with_column(rows, "y", labels)), truth="y").grade.rows == 8


def test_a_second_column_of_the_labels_name_does_not_leak(rows, save, clean):
    labels = ["1" if i == 7 else "0" for i in range(60)]
    twice = with_column(with_column(rows, "y", labels), "y", labels)
    assert_array_equal(detect(save(twice), truth="y").scores, clean.scores)


@pytest.mark.usefixtures("no_cell_checks")
def test_known_rows_teach_but_are_neither_listed_nor_graded(rows, save):
    known, truth = np.arange(60) == 7, np.isin(np.arange(60), [7, 20])
    path = save(with_column(with_column(rows, "k", known.astype(int)), "y", truth.astype(int)))
    result = detect(path, known="k", truth="y", ignore="shop")
    assert_allclose(result.scores, fitted_on(numbers(rows), "auto-labelled", known)[1])
    assert len(result.suspects) == 10
    assert 8 not in [suspect.row for suspect in result.suspects]
    assert (result.grade.rows, result.grade.anomalies) == (59, 1)
    assert result.grade.auroc == pytest.approx(roc_auc_score(truth[~known], result.scores[~known]))


def test_known_rows_with_nothing_in_common_get_a_note():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 3)))
    note = "the --known rows show no common pattern, so few rows are flagged"
    assert note in detect(frame.with_columns(k=np.arange(600) < 10), known="k").notes
    assert detect(frame.with_columns(k=pl.col("column_0") > 2), known="k").notes == []


def test_known_with_a_detector_that_cannot_learn_says_so(rows, save):
    result = detect(save(rows), known="ref=007", detector="pca")
    assert "does not learn" in result.notes[0]
    assert 8 not in [suspect.row for suspect in result.suspects]


def test_frames_give_the_files_result_and_come_back_in_kind(rows, save):
    rows[5][3] = ""
    path = save(rows)
    expected = detect(path).verdicts
    polars_frame = pl.read_csv(path, schema_overrides={"ref": pl.String})
    for frame in (polars_frame, polars_frame.lazy()):
        assert detect(frame).frame.equals(polars_frame.hstack(expected))

    pandas_frame = pd.read_csv(path, dtype={"ref": str}).set_axis([5] * 60)
    pandas_frame["when"] = pd.Timestamp("2024-01-01", tz="UTC")
    for frame in (pandas_frame, pandas_frame.convert_dtypes(), pandas_frame.astype(object)):
        before = frame.copy()
        result = detect(frame)
        assert result.verdicts.equals(expected)
        pd.testing.assert_frame_equal(frame, before)
        pd.testing.assert_frame_equal(result.frame.iloc[:, :-4], before)
        assert_array_equal(result.frame["anomaly_score"], result.scores)


def test_pandas_columns_named_by_numbers_or_like_ours(rows):
    frame = pd.DataFrame(numbers(rows)).assign(reason="mine", bad=np.arange(60) == 7)
    result = detect(frame, ignore=[2], truth="bad=1")
    assert list(result.frame.columns[:5]) == [0, 1, 2, "input_reason", "bad"]
    assert [column.used for column in result.columns] == [True, True, False, False, False]
    assert result.grade.auroc == 1


@pytest.mark.usefixtures("no_cell_checks")
def test_train_rows_are_all_that_is_learned_from():
    values = np.random.default_rng(0).normal(size=(400, 2))
    values[200:, 0] += 12  # half of the rows: no anomaly, unless the first half is the norm
    frame = pl.DataFrame(values, schema=["a", "b"]).with_columns(still=pl.lit(0))
    assert detect(frame).flags.mean() < 0.05
    result = detect(frame.drop("still"), train_rows=200)
    detector = ad_core.create("auto", training="clean", random_state=0).fit(values[:200])
    assert_allclose(result.scores, detector.anomaly_score(values), atol=1e-5)
    assert result.flags[200:].all()
    assert result.suspects[0].reason.startswith("a ")
    assert "is high (typically -1." in result.suspects[0].reason

    moved = frame.head(200).with_columns(still=pl.int_range(200) // 199)
    assert detect(moved, train_rows=150).suspects[0].reason.startswith("still 1 is high")


def test_an_array_is_a_table_without_names(rows):
    assert detect(numbers(rows)).suspects[0].reason.startswith("column 2 48,200")
    with pytest.raises(TypeError, match="not list"):
        detect([[1, 2], [3, 4]])


def test_a_share_may_be_typed_and_a_detector_is_named(rows):
    assert detect(numbers(rows), contamination="10%").counts.flagged == 6
    with pytest.raises(InputError, match="detector takes a name"):
        detect(numbers(rows), detector=object())


def test_an_array_of_objects_is_read_like_a_file(rows, save):
    cells = pd.read_csv(save(rows), keep_default_na=False).drop(columns="ref")
    cells.loc[3, "days"] = cells.loc[4, "shop"] = np.nan
    assert_array_equal(detect(cells.to_numpy()).scores, detect(cells).scores)


@pytest.mark.parametrize("dtype", ["m8[s]", "m8[ns]", "duration[ms][pyarrow]"])
def test_pandas_durations_are_numbers(dtype):
    waits = pd.Series(pd.to_timedelta([*range(60, 120), None, 9000], "s")).astype(dtype)
    result = detect(pd.DataFrame({"wait": waits}), use="wait")
    assert result.suspects[0].reason.startswith("wait 9,000 s is high")


def test_pandas_times_keep_their_nanoseconds(tmp_path):
    times = pd.date_range("2024-01-01", periods=30, freq="1001ns")
    detect(pd.DataFrame({"at": times, "a": np.sin(np.arange(30))}), output=tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["at"].tolist() == times.tolist()
