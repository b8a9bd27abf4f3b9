"""Every check passes a correct detector, and fails one that is wrong in just its way."""

import sys

import numpy as np
import pytest
from example_detectors import Labelled, Plain, Series

from ad_core import compat, numerics
from ad_core.testing import (
    RULED_OUT_BY_KIND,
    ConformanceError,
    check_detector,
    check_names,
    run_check,
)

WRONG = []


def fails(check, complaint):
    def note(detector_class):
        detector_class.__module__ = "example_detectors"
        setattr(sys.modules["example_detectors"], detector_class.__name__, detector_class)
        WRONG.append(pytest.param(detector_class, check, complaint, id=detector_class.__name__))
        return detector_class

    return note


@fails("shift_and_scale", "adding 1e9")
class SinglePrecision(Plain):
    def _score(self, X):
        return super()._score(X.astype(np.float32))


@fails("shift_and_scale", "multiplying by 1e-9")
class FixedRidge(Plain):
    def _fit(self, X):
        self.mean_ = X.mean(axis=0)
        self.basis_ = np.linalg.cholesky(np.linalg.inv(np.cov(X.T) + 1e-6 * np.eye(X.shape[1])))


@fails("column_names", "reordered columns is accepted")
class ForgetsNames(Plain):
    def fit(self, X, y=None):
        return super().fit(np.asarray(X))


@fails("array_types", "input is modified")
class CentresInPlace(Plain):
    def _fit(self, X):
        X -= X.mean(axis=0)
        super()._fit(X)


@fails("array_types", "one column")
class NeedsTwoColumns(Plain):
    def _score(self, X):
        return super()._score(X) * (X.shape[1] - 1)


@fails("bad_input", "NaN is accepted")
class FillsGaps(Plain):
    def anomaly_score(self, X):
        return super().anomaly_score(np.nan_to_num(X))


@fails("bad_input", "bad exponent does not name the cause")
class UncheckedParameter(Plain):
    def __init__(self, exponent=1):
        self.exponent = exponent

    def _score(self, X):
        return super()._score(X) ** self.exponent


@fails("same_seed", "same seed")
class DependsOnThreads(Plain):
    def _fit(self, X):
        super()._fit(X[:: self.n_jobs])


@fails("saved_state", "loses part of the fit")
class KeepsFitPrivate(Plain):
    def _fit(self, X):
        super()._fit(X)
        self._factor = X.std()

    def _score(self, X):
        return super()._score(X) * self._factor


@fails("saved_state", "not a plain value")
class KeepsCode(Plain):
    def _fit(self, X):
        super()._fit(X)
        self.norm_ = np.linalg.norm


@fails("explanation", "NaN")
class ExplainsNothing(Plain):
    def _explain(self, X):
        return X * np.nan


@fails("gaussian_noise", "10.0%")
class FlagsATenth(Plain):
    def _auto_threshold(self, scores):
        return np.percentile(scores, 90)


@fails("extreme_value", "passes")
class Saturates(Plain):
    def _score(self, X):
        return super()._score(np.clip(X, -2, 2))


@fails("constant_column", "passes")
class DropsConstants(Plain):
    def _fit(self, X):
        super()._fit(X)
        self.basis_[X.std(axis=0) == 0] = 0


@fails("twin_columns", "passes")
@fails("broken_correlation", "points on the line")
class ColumnByColumn(Plain):
    def _fit(self, X):
        self.mean_, scale = numerics.mean_and_scale(X)
        self.basis_ = np.diag(1 / scale)


@fails("distant_rows", "ordinary rows")
class Backwards(Plain):
    def _score(self, X):
        return -super()._score(X)


@fails("batch_independence", "alone")
class CentresEachBatch(Plain):
    def _score(self, X):
        return super()._score(X - X.mean(axis=0))


@fails("training_scores", "training table again")
class OtherTrainingScores(Plain):
    def _fit(self, X):
        super()._fit(X)
        return 1.01 * self._score(X)


@fails("degenerate_tables", "copies")
class DividesByNeighbourDistance(Plain):
    def _score(self, X):
        gaps = np.sort(np.linalg.norm(X[:, None] - X, axis=2), axis=1)[:, 1]
        return super()._score(X) + 1 / (gaps + 1e-10)


@fails("tied_rows", "0 of the 15")
class CutsAtThePercentile(Plain):
    def _set_threshold(self, X, scores):
        self.threshold_ = np.percentile(scores, 90)


@fails("few_known", "too few")
class NeedsSeveralKnown(Labelled):
    def _fit(self, X, known):
        if known.sum() < 3:
            raise ValueError("too few")
        super()._fit(X, known)


@fails("few_known", "probabilities")
class ProbabilitiesAboveOne(Labelled):
    def predict_proba(self, X):
        return self.anomaly_score(X)


@fails("spike", "at step 401")
class Lags(Series):
    def _score(self, X):
        return np.roll(super()._score(X), 1)


@fails("chunks", "chunks")
class UnderstatesItsContext(Series):
    context = (1, 0)


@fails("scikit_learn", "check_outliers_train")
class PyodSigns(Plain):
    def predict(self, X):
        return self.is_anomaly(X).astype(int)


@pytest.mark.parametrize("detector_class", [Plain, Labelled, Series])
def test_a_correct_detector_passes(detector_class):
    check_detector(detector_class)


@pytest.mark.parametrize(("detector_class", "check", "complaint"), WRONG)
def test_a_wrong_detector_fails(detector_class, check, complaint):
    with pytest.raises(ConformanceError, match=f"(?s)^{check}: .*{complaint}"):
        run_check(detector_class(), check)


def test_every_check_has_a_wrong_detector():
    every = {name for kind in RULED_OUT_BY_KIND for name in check_names(kind)}
    assert {case.values[1] for case in WRONG} == every


def test_all_failures_are_reported_together():
    with pytest.raises(ConformanceError, match=r"(?s)twin_columns.*broken_correlation"):
        check_detector(ColumnByColumn())


def waiving(detector_class, waivers, **attributes):
    return type("Waiving", (detector_class,), {"waived_checks": waivers, **attributes})()


def test_a_waiver_excuses_a_check_that_fails():
    with pytest.raises(ConformanceError):
        run_check(Saturates(), "extreme_value")
    run_check(waiving(Saturates, {"extreme_value": "it clips"}), "extreme_value")


@pytest.mark.parametrize(
    ("waivers", "complaint"),
    [
        ({"extreme_value": "it clips"}, "is waived, but passes"),
        ({"extreme_value": " "}, "without a reason"),
        ({"same_seed": "threads"}, "cannot be waived"),
        ({"spike": "no series"}, "is no check of unsupervised"),
    ],
)
def test_bad_waivers(waivers, complaint):
    with pytest.raises(ConformanceError, match=complaint):
        check_detector(waiving(Plain, waivers))


def test_a_bridge_may_waive_all_but_the_checks_on_errors():
    bridge = waiving(CentresEachBatch, {"batch_independence": "theirs"}, keeps_foreign_scores=True)
    run_check(bridge, "batch_independence")
    with pytest.raises(ConformanceError, match="cannot be waived"):
        check_detector(waiving(FillsGaps, {"bad_input": "theirs"}, keeps_foreign_scores=True))


def test_scikit_learn_checks_are_found_on_this_version():
    names = {name for name, _ in compat.estimator_checks(Plain(contamination=0.1))}
    assert {"check_outliers_train", "check_estimators_pickle"} <= names
