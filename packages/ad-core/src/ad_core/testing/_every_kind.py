"""Checks for detectors of every kind."""

from __future__ import annotations

import pickle
import re
from typing import Any, Callable

import numpy as np
from scipy.stats import spearmanr
from sklearn.exceptions import NotFittedError

from ._subject import Frame, Subject, expect, expect_same

_PROBE = 200  # where a changed row goes, with enough steps on both sides for a series


def _rounding(subject: Subject) -> float:
    return 1e-4 if subject.detector.is_network else 1e-6


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(spearmanr(first, second)[0])


def shift_and_scale(subject: Subject) -> None:
    """Adding 1e9 to every value, or multiplying by 1e-9, keeps the ranking."""
    X = subject.table()
    scores = subject.fit(X).train_scores_
    needed = 0.999
    if subject.detector.is_network:
        seed_noise = _agreement(scores, subject.fit(X, random_state=1).train_scores_)
        needed = min(needed, seed_noise - 0.05)
    for change, changed in (("adding 1e9", X + 1e9), ("multiplying by 1e-9", X * 1e-9)):
        agreement = _agreement(scores, subject.fit(changed).train_scores_)
        expect(agreement >= needed, f"{change} changes the ranking: Spearman {agreement:.4f}")


def _expect_error(call: Callable[[], Any], pattern: str, mistake: str) -> None:
    try:
        call()
    except (ValueError, TypeError, NotFittedError) as error:
        named = re.search(pattern, str(error), re.IGNORECASE)
        expect(named, f"the error for {mistake} does not name the cause: {error}")
    else:
        raise AssertionError(f"{mistake} is accepted without an error")


def _table_with_outliers(subject: Subject) -> np.ndarray:
    """For the checks that nobody may waive: some libraries refuse to fit a table without any."""
    X = subject.table()
    X[:4] += 20
    return X


def column_names(subject: Subject) -> None:
    """Reordered or renamed frame columns give an error that names them."""
    X = _table_with_outliers(subject)
    names = ["age", "income", "debt", "price"]
    fitted = subject.fit(Frame(X, names))
    fitted.anomaly_score(Frame(X, names))
    reordered = Frame(X[:, [0, 2, 1, 3]], ["age", "debt", "income", "price"])
    _expect_error(lambda: fitted.anomaly_score(reordered), "debt", "reordered columns")
    renamed = Frame(X, ["age", "income", "debt", "cost"])
    _expect_error(lambda: fitted.anomaly_score(renamed), "cost", "a renamed column")


def array_types(subject: Subject) -> None:
    """One column, float32, integers, read-only and Fortran arrays work, and are left untouched."""
    X = np.round(100 * subject.table())  # whole numbers, so that every type holds the same table
    read_only = X.copy()
    read_only.flags.writeable = False
    forms = {
        "float64": X.copy(),
        "float32": X.astype(np.float32),
        "integer": X.astype(np.int64),
        "read-only": read_only,
        "Fortran-order": np.asfortranarray(X),
    }
    expected = None
    for form, array in forms.items():
        fitted = subject.fit(array)
        fitted.anomaly_score(array)
        expect(np.array_equal(array, X), f"a {form} input is modified")
        expected = fitted.train_scores_ if expected is None else expected
        expect_same(fitted.train_scores_, expected, f"a {form} input", _rounding(subject))
    column = subject.table()[:, :1]
    scores = subject.fit(column).anomaly_score(column)
    expect(np.ptp(scores) > 0, "with one column, every row gets the same score")


def bad_input(subject: Subject) -> None:
    """NaN, infinity, no rows, a wrong width, a bad parameter and no fit give named errors."""
    X = _table_with_outliers(subject)
    fitted = subject.fit(X)
    holed, infinite = X.copy(), X.copy()
    holed[3, 1], infinite[3, 1] = np.nan, np.inf
    for mistake, pattern, bad in (
        ("NaN", "nan", holed),
        ("infinity", "inf", infinite),
        ("no rows", "no rows|0 sample", X[:0]),
    ):
        for call in (subject.fit, fitted.anomaly_score, fitted.explain):
            _expect_error(lambda: call(bad), pattern, mistake)  # noqa: B023  (called at once)
    _expect_error(lambda: fitted.anomaly_score(X[:, :3]), "3 (features|columns)", "a wrong width")
    _expect_error(lambda: subject.make().anomaly_score(X), "not fitted", "scoring before fit")
    for name, default in subject.detector.get_params(deep=False).items():
        # Another library words its own errors, so only our parameters are tried on a bridge.
        ours = name == "contamination" or not subject.detector.keeps_foreign_scores
        if ours and isinstance(default, (str, int, float)):
            bad_parameter = {name: "no such value"}
            _expect_error(lambda: subject.fit(X, **bad_parameter), name, f"a bad {name}")  # noqa: B023


def same_seed(subject: Subject) -> None:
    """One seed gives the same scores at any thread count (for a network, at the same count)."""
    X, new = subject.table(), subject.table()
    results = []
    for n_jobs in (1, 1) if subject.detector.is_network else (1, 3):
        detector = subject.make(n_jobs=n_jobs)
        if subject.kind != "series" and not detector.keeps_foreign_scores:
            detector.max_block_rows = 64  # so that this small table is shared among threads
        detector.fit(X, subject.labels(len(X)))
        results.append(np.r_[detector.train_scores_, detector.anomaly_score(new)])
    expect_same(results[1], results[0], "a second fit with the same seed")


def _check_plain(value: Any, path: str) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _check_plain(item, f"{path}.{key}")
    elif isinstance(value, (list, tuple)):
        for item in value:
            _check_plain(item, path)
    elif isinstance(value, np.ndarray):
        expect(not value.dtype.hasobject, f"{path} is an array of objects")
    else:
        is_estimator = hasattr(value, "get_params")
        plain = value is None or isinstance(value, (str, int, float)) or is_estimator
        expect(plain, f"{path} is a {type(value).__name__}, not a plain value or an estimator")


def saved_state(subject: Subject) -> None:
    """The exported state is plain, and restoring it or a pickle scores and explains alike."""
    fitted, new = subject.fit(subject.table()), subject.table()
    state = fitted.export_state()
    _check_plain(state["fit"], "fit")
    rows = new if subject.kind == "series" else new[:20]
    expected, parts = fitted.anomaly_score(new), fitted.explain(rows)
    copies = {
        "restoring the state": type(fitted).from_state(state),
        "leaving out the training scores": type(fitted).from_state(
            fitted.export_state(train_scores=False)
        ),
        "pickling": pickle.loads(pickle.dumps(fitted)),
    }
    for how, copy in copies.items():
        try:
            scores, copied_parts = copy.anomaly_score(new), copy.explain(rows)
        except AttributeError as error:
            raise AssertionError(f"{how} loses part of the fit: {error}") from error
        expect_same(scores, expected, how)
        expect_same(copied_parts.ravel(), parts.ravel(), f"{how}, in explain,")
        expect(copy.threshold_ == fitted.threshold_, f"{how} changes the threshold")


def explanation(subject: Subject) -> None:
    """``explain`` gives a finite part for every cell."""
    X = subject.table()
    rows = X if subject.kind == "series" else X[:20]
    expect(np.isfinite(subject.fit(X).explain(rows)).all(), "explain gives NaN or infinity")


def gaussian_noise(subject: Subject) -> None:
    """On Gaussian noise, the default threshold flags at most 1%."""
    X = subject.noise(2000)
    fitted = subject.fit(X)
    flags = fitted.train_scores_ > fitted.threshold_
    labels = subject.labels(len(X))
    share = np.mean(flags if labels is None else flags[labels == 0])
    expect(share <= 0.01, f"{share:.1%} of Gaussian noise is flagged")


def _expect_flagged(subject: Subject, X: np.ndarray, changes: list[dict[int, float]]) -> None:
    """Fit on ``X``; then each change (column: value) to an ordinary new row must be flagged."""
    fitted = subject.fit(X)
    for change in changes:
        new = X.copy()
        if subject.kind != "series":
            new[_PROBE] = np.median(X, axis=0)
        new[_PROBE, list(change)] = list(change.values())
        expect(fitted.is_anomaly(new)[_PROBE], f"a row with {change} (column: value) passes")


def extreme_value(subject: Subject) -> None:
    """One new value of plus or minus 1e6 is flagged."""
    _expect_flagged(subject, subject.table(), [{1: 1e6}, {1: -1e6}, {3: 1e6}, {3: -1e6}])


def constant_column(subject: Subject) -> None:
    """A change in a column that was constant is flagged."""
    X = subject.table()
    X[:, 2] = 7.0
    _expect_flagged(subject, X, [{2: 8.0}, {2: 6.0}])


def twin_columns(subject: Subject) -> None:
    """Two columns that were identical and now disagree, each within its range, are flagged."""
    X = subject.table()
    X[:, 3] = X[:, 2]
    ordinary = X[: len(X) - 20, 2]  # without a labelled detector's known anomalies
    low, high = np.percentile(ordinary, [1, 99]).round(2).tolist()
    _expect_flagged(subject, X, [{2: low, 3: high}])
