"""`auto` on rows that come after a training table with few rows for each column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ad_core
from ad_adrank import AutoDetector
from ad_adrank._auto.correlations import fit_correlations
from ad_adrank._auto.new_rows import as_if_seen

shapes = pytest.mark.parametrize(("n", "d"), [(41, 40), (60, 40), (100, 40), (200, 100), (80, 200)])


def table(n, d):
    random = np.random.RandomState(0)
    return random.randn(n, 4) @ random.randn(4, d) + random.randn(n, d)


@shapes
@pytest.mark.parametrize("training", ["mixed", "clean"])
def test_ordinary_new_rows_pass_and_a_gross_fault_does_not(n, d, training):
    X = table(n + 300, d)
    detector, new = AutoDetector(training, random_state=0).fit(X[:n]), X[n:]
    assert detector.is_anomaly(new).mean() <= 0.1
    new[:, 0] += 100
    assert detector.is_anomaly(new).all()


@shapes
def test_training_rows_keep_their_scores_alone_and_after_a_restore(n, d):
    X = table(n, d) + 1e6
    detector = AutoDetector(random_state=0).fit(X)
    restored = ad_core.restore(detector.export_state())
    assert_allclose(restored.anomaly_score(X), detector.train_scores_, atol=1e-6)
    alone = [restored.anomaly_score(row[None])[0] for row in X[:10]]
    assert_allclose(alone, detector.train_scores_[:10], atol=1e-6)


def test_a_new_row_measures_as_it_would_in_a_refit_that_includes_it():
    X = table(130, 50)
    X[100:110, 7] += 5
    training, new = X[:100], X[100:]
    view = fit_correlations(training, robust=False)
    own = view.squares_and_errors(training)
    squares, errors = as_if_seen(*view.squares_and_errors(new), np.sort(own[0]))
    for place, row in enumerate(new):
        refit = fit_correlations(np.vstack([training, row]), robust=False)
        square, error = refit.squares_and_errors(row[None])
        assert squares[place] == pytest.approx(square[0], rel=0.03)
        assert_allclose(errors[:, place], error[:, 0], rtol=0.03)
    for unchanged, given in zip(as_if_seen(*own, np.sort(own[0])), own):
        assert_array_equal(unchanged, given)


def test_a_training_row_is_known_in_single_precision():
    X = table(100, 25)
    X[3, :4] += 8
    detector = AutoDetector(random_state=0).fit(X)
    rounded, exact = (detector.view_scores(rows)["correlations"] for rows in (X.astype("f4"), X))
    assert_allclose(rounded, exact, atol=1e-3)


@pytest.mark.parametrize(("n", "d"), [(40, 50), (50, 200), (60, 20)])
def test_identical_columns_that_disagree_are_flagged(n, d):
    X = np.random.RandomState(0).randn(n + 20, d)
    X[:, 1] = X[:, 0]
    X[n:, :2] += 10, -10
    assert AutoDetector(random_state=0).fit(X[:n]).is_anomaly(X[n:]).all()
