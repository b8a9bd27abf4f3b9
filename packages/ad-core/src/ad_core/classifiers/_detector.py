"""The base class of the detectors whose score is a classifier's margin."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from scipy.special import expit

from .. import numerics, thresholds
from .._kinds import LabelledDetector
from ._models import margins
from ._pattern import SHORTLIST, stand_apart


def waivers(*checks: str) -> dict[str, str]:
    """The ``waived_checks`` of a detector that sees only what its classifier was shown."""
    reasons = {
        "extreme_value": "A classifier flags only the side on which it has seen anomalies.",
        "constant_column": "A column that never varied gives a classifier nothing to learn.",
        "twin_columns": "No training row shows a classifier what it means for them to disagree.",
    }
    return {check: reasons[check] for check in checks}


class ClassifierDetector(LabelledDetector):
    """A labelled detector whose score is a classifier's margin on standardised columns.

    Its ``_fit`` sets ``mean_``, ``scale_`` and ``classifier_``. With ``contamination="auto"``, the
    rows that the classifier calls anomalous are flagged. It would draw a border around any rows at
    all, so unless the known ones ``stand_apart`` (``has_pattern_``), only the top 0.5% can be.
    """

    mean_: np.ndarray
    scale_: np.ndarray
    classifier_: Any

    @property
    def min_parallel_cells(self) -> float:  # type: ignore[override]
        """A plane is so quick to score against that threads pay only on a large table."""
        model = getattr(self, "classifier_", None)
        is_plane = isinstance(model, dict) and set(model) == {"coefficients", "intercepts"}
        return numerics.MIN_PARALLEL_CELLS if is_plane else 0

    def _fit_and_score(self, X: np.ndarray, y: Any) -> np.ndarray:
        scores = super()._fit_and_score(X, y)
        self.has_pattern_ = stand_apart(X, np.ravel(y) == 1, getattr(self, "n_jobs", -1))
        return scores

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        return numerics.standardise(X, self.mean_, self.scale_)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return margins(self.classifier_, self._standardise(X))

    def _margins_of(self, X: np.ndarray) -> np.ndarray:
        """The classifier's margins for a whole table, for use within ``_fit``."""

        def compute(block: np.ndarray) -> np.ndarray:
            return margins(self.classifier_, self._standardise(block))

        return self._in_blocks(compute, X, np.empty(len(X)), "scoring")

    def _probability(self, scores: np.ndarray) -> np.ndarray:
        """The probability of being an anomaly that goes with each score."""
        chances: np.ndarray = expit(scores)
        return chances

    def _even_odds(self) -> float:
        """The score at which the classifier is undecided."""
        return 0.0

    def _auto_threshold(self, scores: np.ndarray) -> float:
        border = self._even_odds() + 1e-9  # rounding must not flag a table of undecided rows
        if self.has_pattern_:
            return border
        return max(border, thresholds.share_threshold(scores, SHORTLIST))

    @property
    def predict_proba(self) -> Callable[[Any], np.ndarray]:
        """The probabilities (normal, anomalous) of each row, if the classifier gives any."""
        classifier = getattr(self, "classifier", "logistic")
        named = isinstance(classifier, str)
        if classifier == "svm" if named else not hasattr(classifier, "predict_proba"):
            raise AttributeError("This detector's classifier gives no probabilities.")

        def predict_proba(X: Any) -> np.ndarray:
            chances = self._probability(self.anomaly_score(X))
            return np.column_stack([1 - chances, chances])

        return predict_proba
