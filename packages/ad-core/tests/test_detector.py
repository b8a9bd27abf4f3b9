import numpy as np
import pandas as pd
import pytest
from example_detectors import Labelled, Plain, Series
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ad_core


@pytest.mark.parametrize("most_rows", [1, 15, 8192])
def test_explaining_columns_together_changes_nothing(X, most_rows):
    detector = Plain().fit(X)
    rows = np.vstack([X[:4], detector.typical_row_])
    rows[0, 1], rows[:, 2] = detector.typical_row_[1:3]
    detector.max_block_rows = None
    one_by_one = detector.explain(rows)
    detector.max_block_rows = most_rows
    assert_allclose(detector.explain(rows), one_by_one, atol=1e-12)
    assert not detector.explain(rows)[:4, 2].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1.1e100, -1e200])
def test_a_bad_value_in_a_lone_row_is_named(X, value):
    with pytest.raises(ValueError, match="row 0, column 2"):
        Plain().fit(X).anomaly_score(np.array([[0, 0, value, 0]]))


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
def test_one_dimension_is_one_channel_but_not_a_table(X, form):
    expected = Series().fit(X[:, :1]).train_scores_
    assert_array_equal(Series().fit(form(X[:, 0])).anomaly_score(form(X[:, 0])), expected)
    with pytest.raises(ValueError, match="expecting 4 features"):
        Series().fit(X).anomaly_score(form(X[0]))
    with pytest.raises(ValueError, match="Reshape"):
        Plain().fit(np.asarray(form(X[:, 0])))


def test_every_output_derives_from_one_score(X):
    detector = Plain(contamination=0.05).fit(X)
    scores = detector.anomaly_score(X)
    assert_array_equal(detector.score_samples(X), -scores)
    assert_allclose(detector.decision_function(X), detector.threshold_ - scores)
    assert_array_equal(detector.predict(X) == -1, scores > detector.threshold_)
    assert detector.is_anomaly(X).sum() == 15


def test_pipeline_and_grid_search(X):
    y = np.where(np.arange(len(X)) % 20 == 0, -1, 1)
    X[y == -1] += 9
    pipeline = make_pipeline(StandardScaler(), Plain())
    grid = {"plain__contamination": [0.05, 0.4]}
    search = GridSearchCV(pipeline, grid, scoring="accuracy", cv=3).fit(X, y)
    assert search.best_params_ == {"plain__contamination": 0.05}


def test_scoring_in_blocks_reports_progress_and_changes_nothing(X):
    detector = Plain().fit(X)
    detector.max_block_rows = 100
    reports = []
    with ad_core.progress_to(lambda *report: reports.append(report)):
        assert_allclose(detector.anomaly_score(X), detector.train_scores_)
    assert reports == [("scoring", 1, 3), ("scoring", 2, 3), ("scoring", 3, 3)]


def test_a_long_series_is_scored_in_overlapping_stretches(X):
    detector = Series().fit(X)
    detector.max_block_rows = 70
    assert_allclose(detector.anomaly_score(X), detector.train_scores_)


def test_general_explanation(X):
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    detector = Plain().fit(X)
    rows = np.array([[0, 0, 9, 0], [1, -1, 0, 0]])
    parts = detector.explain(rows)
    assert_allclose(parts.sum(axis=1), detector.anomaly_score(rows) - detector.train_scores_.min())
    shares = parts / parts.sum(axis=1, keepdims=True)
    assert shares[0, 2] > 0.9
    assert shares[1, :2].min() > 0.4


def test_a_failed_fit_leaves_the_detector_unfitted(X):
    detector = Plain().fit(X)
    with pytest.raises(ValueError, match="NaN"):
        detector.fit(X * np.nan)
    with pytest.raises(NotFittedError):
        detector.anomaly_score(X)


def test_a_refit_forgets_column_names(X):
    detector = Plain().fit(pd.DataFrame(X, columns=list("abcd")))
    assert list(detector.feature_names_in_) == list("abcd")
    assert not hasattr(detector.fit(X), "feature_names_in_")


def test_numbered_columns_are_matched_too(X):
    frame = pd.DataFrame(X)
    with pytest.raises(ValueError, match="another order: '1', '0'"):
        Plain().fit(frame).anomaly_score(frame[[1, 0, 2, 3]])


@pytest.mark.parametrize(
    ("column", "complaint"),
    [
        (["a", "b", "c"], "'odd' holds text"),
        (pd.date_range("2020", periods=3), "'odd' holds dates"),
        ([1.0, np.nan, 2.0], "NaN, first at row 1, column 'odd'"),
        (pd.array([1, None, 2], dtype="Int64"), "'odd'"),
        ([1.0, 2.0, -np.inf], "infinity, first at row 2"),
        ([1.0, 2.0, 1e200], "the limit is"),
    ],
)
def test_a_bad_column_is_named(column, complaint):
    with pytest.raises(ValueError, match=complaint):
        Plain().fit(pd.DataFrame({"fine": [1, 2, 3], "odd": column}))


def test_mixed_number_types_in_a_frame(X):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0, "c": (9 * X[:, 2]).astype(int)})
    assert_allclose(
        Plain().fit(frame).train_scores_, Plain().fit(frame.astype(float)).train_scores_
    )


def test_masked_values_are_refused(X):
    with pytest.raises(ValueError, match="masked"):
        Plain().fit(np.ma.masked_greater(X, 2))


@pytest.mark.parametrize("scores", [lambda X: 1.0, lambda X: X[:1, 0], lambda X: X[:, 0] * np.nan])
def test_bad_scores_from_an_author_are_refused(X, scores):
    with pytest.raises(ValueError, match="Faulty gave"):
        type("Faulty", (Plain,), {"_score": staticmethod(scores)})().fit(X)


@pytest.mark.parametrize(
    ("y", "complaint"),
    [
        (None, "requires y"),
        ([0, 1], "one label for each of the 4 rows"),
        ([0, 1, -1, 0], "holds -1"),
        ([0, 1, np.nan, 0], "holds nan"),
        (["no", "yes", "no", "no"], "holds 'no'"),
        (pd.array([0, 1, None, 0], dtype="Int64"), "holds (<NA>|nan)"),
        ([0, 0, 0, 0], "no known anomaly"),
        ([1, 1, 1, 1], "no unlabelled row"),
    ],
)
def test_bad_labels(X, y, complaint):
    with pytest.raises(ValueError, match=complaint):
        Labelled().fit(X[:4], y)


def test_known_anomalies_use_up_none_of_the_share(X):
    X[:100] += 9
    flags = Labelled(contamination=0.1).fit_predict(X, np.arange(300) < 100) == -1
    assert flags[:100].all()
    assert flags[100:].sum() == 20


def test_values_whose_squares_overflow_their_type_are_accepted(X):
    assert_allclose(
        Plain().fit((X * 1e30).astype(np.float32)).train_scores_, Plain().fit(X).train_scores_, 1e-5
    )


@pytest.mark.parametrize("value", [np.nan, -np.inf, 2e100, 1e200])
@pytest.mark.parametrize("row", [0, 4000, 6999])
def test_a_bad_value_is_found_anywhere_in_a_long_table_of_any_layout(value, row):
    X = np.ones((7000, 6))
    X[row, 4] = value
    for table in (X, np.asfortranarray(X), X[:, ::2]):
        with pytest.raises(ValueError, match=f"row {row}, column"):
            ad_core.as_table(table)
