"""The three kinds of detector that an author subclasses."""

from __future__ import annotations

from typing import Any, Callable, ClassVar, NamedTuple

import numpy as np

from . import thresholds
from ._detector import Detector, Self
from ._later_rows import for_later_rows, refitted_scores
from ._segments import above_segments
from ._validation import check_known, check_verdicts
from .parallel import map_threads, row_blocks


class UnsupervisedDetector(Detector):
    """A detector for tables without labels. A row's score depends on that row and the fit alone.

    With up to 256 rows, or few for the number of columns, the default threshold rises to a fence
    round the scores of rows hidden from up to ``max_refits`` refits. A training row that stands out
    stays flagged, unless over 5% of later rows would score as high. A ``contamination`` share
    always refers to the training rows; for a rate among later rows, use ``Calibrated``.

    >>> class DistanceToMean(UnsupervisedDetector):
    ...     def _fit(self, X):
    ...         self.mean_ = X.mean(axis=0)
    ...     def _score(self, X):
    ...         return np.linalg.norm(X - self.mean_, axis=1)
    >>> DistanceToMean().fit([[-1], [0], [1]]).is_anomaly([[0.5], [40]])
    array([False,  True])
    """

    kind = "unsupervised"
    #: After few rows, up to this many refits show how later rows will score. 0 saves their time,
    #: and leaves a default threshold that suits only the training rows.
    max_refits: int = 8

    def _fit(self, X: np.ndarray) -> np.ndarray | None:
        """Learn from ``X`` without changing it. Return the training scores if they come free."""
        raise NotImplementedError(f"{type(self).__name__} must define _fit(X)")

    def _fit_and_score(self, X: np.ndarray, y: Any) -> np.ndarray:
        return self._keep_train_scores(X, self._fit(X))

    def _auto_threshold(self, scores: np.ndarray) -> float:
        """The threshold for ``contamination="auto"``, as the training scores alone would set it."""
        return thresholds.tail_threshold(scores)

    def _has_few_rows(self, n_rows: int, n_columns: int) -> bool:
        """Whether later rows may score noticeably higher than the training rows."""
        # A covariance adds about 2d²/n to a later row's squared distance, whose spread is √(2d).
        return bool(n_rows <= max(256, 2 * n_columns**1.5))

    def _hidden_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """What the training rows numbered in ``hidden`` would score had the fit not seen them.

        It refits a copy. Override it if the method has a quicker way.
        """
        return refitted_scores(self, X, hidden)

    def _held_out_threshold(self, scores: np.ndarray) -> float:
        """The least threshold that later rows need, given the scores of rows hidden from refits."""
        # Few scores place a fence roughly, and one too low costs more than one too high saves.
        return thresholds.auto_threshold(scores, reach=3 * (1 + len(scores) ** -0.5))

    def _default_threshold(self, X: np.ndarray, scores: np.ndarray) -> float:
        threshold = above_segments(X, scores, float(self._auto_threshold(scores)))
        if self.max_refits and self._has_few_rows(*X.shape):
            return for_later_rows(self, X, scores, threshold)
        return threshold


class _Verdicts(NamedTuple):
    y: Any
    cleared: Any


class LabelledDetector(Detector):
    """A detector that learns from a few known anomalies: ``y`` is 1 for those and 0 for the rest.

    The threshold is set on the unlabelled rows alone, so the known ones use up none of the share.

    ``decision_function`` has the sign of scikit-learn's outlier detectors, the opposite of a
    classifier's. So ``scoring="roc_auc"`` would make a search pick the worst parameters: pass
    ``scoring=ad_pu.ranking_scorer``.
    """

    kind = "labelled"
    #: ``_fit`` takes the mask of cleared rows as a third argument, when the user gives one. There
    #: may then be no known anomaly.
    learns_from_cleared: ClassVar[bool] = False

    def fit(self: Self, X: Any, y: Any = None, cleared: Any = None) -> Self:
        """Learn from ``X`` and ``y``. ``cleared`` is a mask of the rows that were found normal."""
        return Detector.fit(self, X, y if cleared is None else _Verdicts(y, cleared))

    def fit_predict(self, X: Any, y: Any = None, cleared: Any = None) -> np.ndarray:
        """Fit, then return -1 for the training rows that are flagged and 1 for the others."""
        return super().fit_predict(X, y if cleared is None else _Verdicts(y, cleared))

    def _fit(self, X: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        """Learn from ``X`` and the boolean mask of known anomalies; both groups have rows."""
        raise NotImplementedError(f"{type(self).__name__} must define _fit(X, known)")

    def _fit_and_score(self, X: np.ndarray, y: Any) -> np.ndarray:
        name = type(self).__name__
        if not isinstance(y, _Verdicts):
            known = check_known(y, len(X), name)
            return np.asarray(self._keep_train_scores(X, self._fit(X, known))[~known])
        if not self.learns_from_cleared:
            raise ValueError(f"{name} cannot learn from cleared rows; auto-labelled can.")
        known, cleared = check_verdicts(y.y, y.cleared, len(X), name)
        fit: Callable[..., np.ndarray | None] = self._fit
        scores, unseen = self._keep_train_scores(X, fit(X, known, cleared)), ~known & ~cleared
        return np.asarray(scores[unseen if unseen.any() else ~known])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class SeriesDetector(Detector):
    """A detector for rows in time order. Every step gets a score, the first ones included.

    A one-dimensional input is a series of one channel.
    """

    kind = "series"
    max_block_rows = 2**18

    @property
    def context(self) -> tuple[int, int] | None:
        """How many steps (back, ahead) a score depends on; None if it needs the whole series.

        A stretch scored with this overlap on each side gets the scores of the whole.
        """
        return None

    def _fit(self, X: np.ndarray) -> np.ndarray | None:
        """Learn from ``X`` without changing it. Return the training scores if they come free."""
        raise NotImplementedError(f"{type(self).__name__} must define _fit(X)")

    def _fit_and_score(self, X: np.ndarray, y: Any) -> np.ndarray:
        return self._keep_train_scores(X, self._fit(X))

    def _as_table(self, X: Any) -> Any:
        shape = np.shape(X[:1]) if isinstance(X, (list, tuple)) else getattr(X, "shape", ())
        return np.asanyarray(X)[:, None] if len(shape) == 1 else X

    def _in_blocks(
        self,
        compute: Callable[[np.ndarray], np.ndarray],
        X: np.ndarray,
        out: np.ndarray,
        stage: str,
    ) -> np.ndarray:
        most = self.max_block_rows
        # Equal stretches, so that the last is never too short for the detector's window.
        count = -(-len(X) // most) if self.context and most else 1
        # A network runs threads of its own.
        n_jobs = 1 if self.is_network else getattr(self, "n_jobs", -1)
        return self._in_stretches(compute, X, out, stage, -(-len(X) // count), n_jobs)

    def _in_stretches(
        self,
        compute: Callable[[np.ndarray], np.ndarray],
        X: np.ndarray,
        out: np.ndarray,
        stage: str,
        size: int,
        n_jobs: int | None,
    ) -> np.ndarray:
        """Fill ``out`` from stretches of ``size`` steps, each computed with its ``context``.

        It is ``_in_blocks`` with the length of a stretch and the number of threads in your hands.
        The last stretch may be a single step, and ``compute`` gives a result for the context too.
        """
        back, ahead = self.context or (0, 0)

        def fill(steps: slice) -> None:
            start = max(0, steps.start - back)
            result = self._apply(compute, X[start : steps.stop + ahead])
            out[steps] = result[steps.start - start : steps.stop - start]

        map_threads(fill, row_blocks(len(X), size), n_jobs, stage)
        return out
