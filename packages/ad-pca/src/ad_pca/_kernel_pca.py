"""Kernel PCA reconstruction error."""

from __future__ import annotations

import copy
from typing import Any, Iterator, Mapping

import numpy as np
from sklearn.utils import check_random_state

from ad_core import UnsupervisedDetector, numerics, params, thresholds
from ad_core.parallel import map_threads

from . import _kernel_fit
from ._kernels import KERNELS, kernel_matrix

_AUTO_EXACT_ROWS = 500
_AUTO_EXACT_COLUMNS = 100
_MAX_EXACT_ROWS = 10_000
_FIT_ROWS = 8192
_TERMS = 8


class KernelPCAReconstruction(UnsupervisedDetector):
    """How badly a row is rebuilt from its leading kernel principal components.

    Works when the ordinary rows lie on curved structure or in several clusters. Fails when
    anomalies form a cluster of their own, which gets components and is rebuilt well. With the
    polynomial kernel, a single extreme training row does the same.

    The score is that of ``PCAReconstruction``, with kernel components and a kernel ridge
    pre-image. It is exact up to 500 rows and 100 columns. On larger tables it is fitted on up to
    8,192 rows through landmarks, and eight of the sum's terms stand for all, so that time is
    linear in rows. ``explain`` is exact: its rows add up to the scores.

    With T the first k components, Z the standardised rows and G = kernel(T, T), the reconstruction
    is G (G + I)^-1 Z. The weights are shares of all the eigenvalues of the centred kernel matrix.

    The default threshold is ``ad_core.thresholds.auto_threshold``, which excuses no long tail,
    since a broken relation scores no higher than one. A bounded kernel pulls every reconstruction
    towards the centre, so the ends of a line score above a point just off it.

    Parameters
    ----------
    kernel : "rbf", "linear", "poly" (degree 3), "sigmoid" or "cosine".
    gamma : the kernel's coefficient; None is 1 / columns.
    exact : True or False overrules the choice by size. Exact takes O(columns * rows^3) time, and
        is refused above 10,000 rows.
    n_landmarks : more are slower, and closer to the exact scores.
    contamination : the share of rows to flag, or "auto" for those that stand out.
    n_jobs : threads; every core by default.
    random_state : seeds the choice of landmarks.

    Attributes
    ----------
    landmarks_ : standardised training rows; all of them when the fit is exact.
    ranks_, weights_ : each term's number of components, and its weight.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200)
    >>> detector = KernelPCAReconstruction().fit(np.c_[x, x**2])
    >>> detector.anomaly_score([[0.5, 0.25], [0, 2]]).round(1)
    array([0.3, 4.8])
    """

    max_block_rows = 1024  # a block's kernel values then stay in cache

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float | None = None,
        exact: bool | str = "auto",
        n_landmarks: int = 256,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.exact = exact
        self.n_landmarks = n_landmarks
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def waived_checks(self) -> Mapping[str, str]:  # type: ignore[override]
        if self.kernel in ("linear", "poly"):
            return {}
        return {
            "broken_correlation": "a bounded kernel pulls every reconstruction towards the "
            "centre, so the far ends of a line are rebuilt worse than a point just off it"
        }

    def _check_parameters(self) -> None:
        params.check_choice("kernel", self.kernel, KERNELS)
        params.check_choice("exact", self.exact, ("auto", True, False))
        params.check_integer("n_landmarks", self.n_landmarks, 2, _FIT_ROWS)
        if self.gamma is not None:
            params.check_number("gamma", self.gamma, above=0)

    def _kernel(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return kernel_matrix(self.kernel_, self.gamma_, A, B)

    def _is_exact(self, n: int, d: int) -> bool:
        if self.exact == "auto":
            return n <= _AUTO_EXACT_ROWS and d <= _AUTO_EXACT_COLUMNS
        if self.exact and n > _MAX_EXACT_ROWS:
            raise ValueError(
                f"exact=True is limited to {_MAX_EXACT_ROWS:,} rows, but X has {n:,}; "
                "use exact='auto'."
            )
        return bool(self.exact)

    def _fit(self, X: np.ndarray) -> None:
        n, d = X.shape
        exact = self._is_exact(n, d)
        self.kernel_, self.gamma_ = self.kernel, self.gamma or 1 / d
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        if exact:
            Z, chosen = numerics.standardise(X, self.mean_, self.scale_), np.arange(n)
            embedding = _kernel_fit.exact_embedding(self._kernel, Z)
        else:
            random = check_random_state(self.random_state)
            sample = X[numerics.landmarks(n, _FIT_ROWS, random)]
            Z = numerics.standardise(sample, self.mean_, self.scale_)
            chosen = numerics.landmarks(len(Z), self.n_landmarks, random)
            embedding = _kernel_fit.landmark_embedding(self._kernel, Z, Z[chosen])
        self.landmarks_, self.landmark_components_ = Z[chosen], embedding.components[chosen]
        self.projection_, self.component_offset_ = embedding.projection, embedding.offset
        self.ranks_, self.weights_ = _terms(embedding.shares, d, d if exact else _TERMS)

        def pre_image(rank: int) -> tuple[np.ndarray, np.ndarray]:
            T = embedding.components[:, :rank]
            if exact:
                return _kernel_fit.exact_pre_image(self._kernel, T, Z)
            return _kernel_fit.landmark_pre_image(self._kernel, T, Z, chosen, n)

        pre_images = map_threads(pre_image, self.ranks_.tolist(), self.n_jobs, "pre-images")
        self.anchors_ = [anchors for anchors, _ in pre_images]
        self.coefficients_ = [coefficients for _, coefficients in pre_images]

    def _hidden_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """A refit, less its training scores."""
        refit = copy.copy(self)
        refit.random_state = copy.deepcopy(self.random_state)
        refit._fit(np.delete(X, hidden, axis=0))
        return refit._score(X[hidden])

    def _residuals(self, X: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """Each term's weight, and what its reconstruction leaves of each standardised row."""
        Z = numerics.standardise(X, self.mean_, self.scale_)
        T = self._kernel(Z, self.landmarks_) @ self.projection_ - self.component_offset_
        for rank, weight, anchors, coefficients in zip(
            self.ranks_, self.weights_, self.anchors_, self.coefficients_
        ):
            values = self._kernel(T[:, :rank], self.landmark_components_[anchors, :rank])
            yield weight, Z - values @ coefficients

    def _score(self, X: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(X))
        for weight, residual in self._residuals(X):
            scores += weight * np.sqrt(np.einsum("ij,ij->i", residual, residual))
        return scores

    def _explain(self, X: np.ndarray) -> np.ndarray:
        parts = np.zeros(X.shape)
        for weight, residual in self._residuals(X):
            norms = np.linalg.norm(residual, axis=1, keepdims=True)
            parts += weight * residual**2 / np.where(norms > 0, norms, 1)
        return parts

    def _auto_threshold(self, scores: np.ndarray) -> float:
        # A broken relation scores no higher than the tail's own far rows, which the kernel cannot
        # rebuild either. Excusing the tail would excuse what this method is for.
        return thresholds.auto_threshold(scores)


def _terms(shares: np.ndarray, n_columns: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most ``most`` ranks, with weights that stand for the terms k = 1..n_columns.

    Errors change fastest at small k, so the ranks crowd there. A term between two ranks is
    interpolated; one past the last component repeats the last.
    """
    last = len(shares)
    if last <= most:
        ranks = np.arange(1, last + 1)
    else:
        ranks = np.unique(np.round(np.linspace(1, np.sqrt(last), most) ** 2).astype(np.intp))
    k = np.arange(1, n_columns + 1)
    share_of_term = shares[np.minimum(k, last) - 1]
    return ranks, np.array([np.interp(k, ranks, ranks == rank) @ share_of_term for rank in ranks])
