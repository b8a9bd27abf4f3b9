"""What every detector does, whatever its kind."""

from __future__ import annotations

from typing import Any, Callable, ClassVar, Mapping, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError

from . import _state, numerics, params, thresholds
from ._errors import StateError
from ._explain import explain_by_substitution
from ._validation import check_same_columns, check_table, column_names
from .parallel import map_threads, row_blocks

Self = TypeVar("Self", bound="Detector")

_STACKED_CELLS = 2**18


class Detector(OutlierMixin, BaseEstimator):
    """The shared part of the three kinds of detector. Subclass one of those, not this.

    An author writes ``_fit`` and ``_score``, and keeps what was learned in attributes that end
    with an underscore. Those attributes are the exported state.

    Attributes
    ----------
    train_scores_ : one score for each training row; higher is more anomalous.
    threshold_ : rows that score above it are flagged.
    typical_row_ : each column's median, which the general ``explain`` compares with.
    n_features_in_, feature_names_in_ : as in scikit-learn.
    """

    kind: ClassVar[str]
    #: Raise it when the fitted attributes change, and convert older ones in ``_migrate_state``.
    state_version: ClassVar[int] = 1

    #: Conformance checks that the method's definition rules out, each with the reason.
    waived_checks: Mapping[str, str] = {}
    #: Those of the waived checks that rounding decides, so that they pass on some processors.
    unsteady_checks: tuple[str, ...] = ()
    #: The scores are another library's, so any check but those on errors may be waived.
    keeps_foreign_scores: ClassVar[bool] = False
    #: Training amplifies rounding, so results repeat only at one thread count and one scale.
    is_network: ClassVar[bool] = False

    #: The most rows that ``_score`` gets at once; None passes every input whole.
    max_block_rows: int | None = 8192
    #: Smaller inputs are scored on one thread. Infinity suits a ``_score`` that is not thread-safe.
    min_parallel_cells: float = 0
    #: ``_fit`` and ``_score`` take any real dtype and layout, which saves a copy of the table.
    accepts_any_array: ClassVar[bool] = False

    def __init__(self, contamination: float | str = "auto", n_jobs: int | None = -1) -> None:
        self.contamination = contamination
        self.n_jobs = n_jobs

    # What an author writes. Only _score, and the kind's _fit, are required.

    def _score(self, X: np.ndarray) -> np.ndarray:
        """One score per row, higher for more anomalous. It changes neither ``X`` nor ``self``."""
        raise NotImplementedError(f"{type(self).__name__} must define _score(X)")

    def _check_parameters(self) -> None:
        """Raise ValueError for a bad parameter; ``ad_core.params`` has the usual checks."""

    def _prepare(self) -> None:
        """Build private caches from the fitted attributes.

        It runs after a restore, and after a ``_fit`` that returned no scores. A ``_fit`` that
        returns scores calls it itself.
        """

    def _explain(self, X: np.ndarray) -> np.ndarray:
        """Each column's part in each row's score."""
        X = np.asarray(X, dtype=np.float64)
        # Copies can be stacked only if a row's score does not depend on the rows around it.
        block = 0 if self.kind == "series" else self.max_block_rows or 0
        most_rows = min(block, _STACKED_CELLS // X.shape[1])
        return explain_by_substitution(
            self._score, X, self.typical_row_, self.lowest_score_, most_rows
        )

    def _auto_threshold(self, scores: np.ndarray) -> float:
        """The threshold for ``contamination="auto"``."""
        return thresholds.auto_threshold(scores)

    @classmethod
    def _migrate_state(cls, state: dict[str, Any]) -> dict[str, Any]:
        """Convert a state exported at an older ``state_version``."""
        raise StateError(f"{cls.__name__} cannot read its state version {state['version']}.")

    # What an author may call, in methods of their own.

    def _check_new_rows(self, X: Any) -> np.ndarray:
        """A user's ``X`` as a finite array with the fitted columns, or the error that says why not.

        The array keeps its real type and its layout, and may be the user's own: do not change it.
        """
        self._check_fitted()
        names = column_names(X)
        if names is not None and hasattr(self, "feature_names_in_"):
            check_same_columns(list(self.feature_names_in_), names)
        table = check_table(self._as_table(X), names)
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: the columns that it was fitted on."
            )
        return table

    def _in_blocks(
        self,
        compute: Callable[[np.ndarray], np.ndarray],
        X: np.ndarray,
        out: np.ndarray,
        stage: str,
    ) -> np.ndarray:
        """Fill ``out`` with ``compute`` of the rows of ``X``, block by block, and return it.

        ``compute`` is called as ``_score`` is, and gives a result for each row of its block. In a
        series, each block comes with its ``context``. ``stage`` names the work in progress reports.
        """
        if len(X) == 1:  # the rest costs more than scoring one row does
            out[:] = self._apply(compute, X)
            return out

        def fill(rows: slice) -> None:
            out[rows] = self._apply(compute, X[rows])

        most = self.max_block_rows
        blocks = row_blocks(len(X), min(most, numerics.block_rows(*X.shape)) if most else len(X))
        n_jobs = getattr(self, "n_jobs", -1) if X.size >= self.min_parallel_cells else 1
        map_threads(fill, blocks, n_jobs, stage)
        return out

    # What users call.

    def anomaly_score(self, X: Any) -> np.ndarray:
        """One score per row; higher is more anomalous."""
        return self._scores_of(self._check_new_rows(X))

    def is_anomaly(self, X: Any) -> np.ndarray:
        """Whether each row scores above ``threshold_``."""
        return self.anomaly_score(X) > self.threshold_

    def explain(self, X: Any) -> np.ndarray:
        """Each column's part in each row's score, as a (rows, columns) array.

        Unless the detector documents an exact form, the parts are at least 0 and add up to the
        score less the lowest training score, at the cost of two scorings per column.
        """
        table = self._check_new_rows(X)
        return self._in_blocks(self._explain, table, np.empty(table.shape), "explaining")

    def score_samples(self, X: Any) -> np.ndarray:
        """scikit-learn's sign: lower is more anomalous."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for the rows that are flagged."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for the rows that are flagged, 1 for the others."""
        return np.where(self.is_anomaly(X), -1, 1)

    def fit(self: Self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of ``X``. Only labelled detectors use ``y``."""
        self._forget_fit()
        try:
            self._check_all_parameters()
            names = column_names(X)
            table = check_table(self._as_table(X), names)
            if not self.accepts_any_array:
                table = np.ascontiguousarray(table, dtype=np.float64)
            if names is not None:
                self.feature_names_in_ = np.array(names, dtype=object)
            self.n_features_in_ = table.shape[1]
            self.typical_row_ = numerics.typical_row(table)
            self._set_threshold(table, self._fit_and_score(table, y))
        except BaseException:
            self._forget_fit()  # half a fit must not pass for a whole one
            raise
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, then return -1 for the training rows that are flagged and 1 for the others."""
        self.fit(X, y)
        return np.where(self.train_scores_ > self.threshold_, -1, 1)

    @property
    def offset_(self) -> float:
        """scikit-learn's name for the threshold, on the scale of ``score_samples``."""
        return -self.threshold_

    def export_state(self, *, train_scores: bool = True) -> dict[str, Any]:
        """The parameters and the fit as plain, named values; ``ad_core.restore`` reverses it.

        ``train_scores=False`` leaves out ``train_scores_``, unless the detector's spec says that it
        ``needs_train_scores``. Either way, the restored detector scores and explains the same.
        """
        self._check_fitted()
        return _state.export(self, train_scores)

    @classmethod
    def from_state(cls: type[Self], state: Mapping[str, Any]) -> Self:
        """Rebuild a detector of this class, registered or not, from ``export_state``'s result."""
        detector: Self = _state.rebuild(cls, state)
        return detector

    def __sklearn_is_fitted__(self) -> bool:
        return "threshold_" in vars(self)

    # The machinery.

    def _fit_and_score(self, X: np.ndarray, y: Any) -> np.ndarray:
        """Call the kind's ``_fit``, and return the scores that the threshold is set on."""
        raise NotImplementedError("Subclass one of the three kinds, not Detector itself.")

    def _as_table(self, X: Any) -> Any:
        """The input with two dimensions, where the kind leaves no doubt how to give it them."""
        return X

    def _keep_train_scores(self, X: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
        if scores is None or scores is self:  # `return self` is a scikit-learn habit
            self._prepare()
            self.train_scores_ = self._scores_of(X)
        else:
            self.train_scores_ = self._checked_scores(np.asarray(scores, dtype=np.float64), X)
        self.lowest_score_ = float(self.train_scores_.min())
        return self.train_scores_

    def _default_threshold(self, X: np.ndarray, scores: np.ndarray) -> float:
        """``_auto_threshold``, with what the kind adds to it."""
        return float(self._auto_threshold(scores))

    def _set_threshold(self, X: np.ndarray, scores: np.ndarray) -> None:
        share = getattr(self, "contamination", "auto")
        if isinstance(share, str):
            self.threshold_ = self._default_threshold(X, scores)
        else:
            self.threshold_ = thresholds.share_threshold(scores, share)

    def _check_all_parameters(self) -> None:
        params.check_contamination(getattr(self, "contamination", "auto"))
        params.check_n_jobs(getattr(self, "n_jobs", -1))
        params.check_seed(getattr(self, "random_state", None))
        self._check_parameters()

    def _forget_fit(self) -> None:
        for name in _state.fitted_attributes(self):
            delattr(self, name)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _scores_of(self, X: np.ndarray) -> np.ndarray:
        return self._checked_scores(self._in_blocks(self._score, X, np.empty(len(X)), "scoring"), X)

    def _checked_scores(self, scores: np.ndarray, X: np.ndarray) -> np.ndarray:
        name = type(self).__name__
        if scores.shape != (len(X),):
            raise ValueError(f"{name} gave scores of shape {scores.shape} for {len(X)} rows.")
        if np.count_nonzero(np.isfinite(scores)) < len(scores):  # quicker than all() on a few
            row = int(np.argmin(np.isfinite(scores)))
            raise ValueError(
                f"{name} gave row {row} a score of {scores[row]}: "
                "its values are beyond what this method can compute with."
            )
        return scores

    def _apply(self, compute: Callable[[np.ndarray], np.ndarray], block: np.ndarray) -> np.ndarray:
        if not self.accepts_any_array:
            block = np.ascontiguousarray(block, dtype=np.float64)
        result = np.asarray(compute(block))
        if result.shape[:1] != (len(block),):  # assigning it would broadcast without complaint
            raise ValueError(
                f"{type(self).__name__} gave shape {result.shape} for {len(block)} rows."
            )
        return result
