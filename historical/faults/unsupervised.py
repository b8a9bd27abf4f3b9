"""The faults of PCA, kernel PCA, the Mahalanobis distance and RobustPCC."""

from __future__ import annotations

import tracemalloc
from functools import lru_cache, partial
from typing import Any, Callable

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

from ad_bench import clean_training_rows, detector_from_spec, format_seconds
from historical import kernel_pca, mahalanobis, pca, robust_pcc, steps
from historical.experiments.comparison import robust_pcc_scores
from historical.report import timed

from .data import Data
from .mending import change, error_of, mended

ONE_SVD = (
    ("        left, singular, right = np.linalg.svd(Z, full_matrices=False)\n", ""),
    (
        "    eigenvalues = np.linalg.svd(Z, compute_uv=False) ** 2",
        "    left, singular, right = np.linalg.svd(Z, full_matrices=False)\n"
        "    eigenvalues = singular**2",
    ),
)
NO_ROW_LOOP = ("row_norms(Z - (left", "(lambda rows: np.linalg.norm(rows, axis=1))(Z - (left")
ONE_EIGH = (
    ("        _, components = _fit(Z, kernel, 1 / d)\n", ""),
    ("eigenvalues, _ = _fit", "eigenvalues, components = _fit"),
)
OLD_GAMMA = ("components[:, :k], kernel, 1 / d", "components[:, :k], kernel, 1 / k")
# Scaled first, since a pseudo-inverse would take a column of small units for a constant one.
PSEUDO_INVERSE = (
    ("    mean = X.mean", "    X = StandardScaler().fit_transform(X)\n    mean = X.mean"),
    ("np.linalg.inv(", "(lambda covariance: np.linalg.pinv(covariance, 1e-10))("),
)
NO_MINOR_TEST = (
    ("slice(-self.n_minor, None)", "slice(len(self.eigenvalues) - self.n_minor, None)"),
    # Deviations of 0 never pass this threshold, and can be divided by it.
    ("np.percentile(group, percentile)", "np.percentile(group, percentile) or 1.0"),
)
CENTRE_AGAIN = (
    ("np.dot(z, vector)", "np.dot(z - self.centre, vector)"),
    ("        pca = PCA(", "        self.centre = kept.mean(axis=0)\n        pca = PCA("),
)
FLOOR = ("** 2 / value", "** 2 / max(value, 1e-10 * self.eigenvalues[0])")


def _is_singular(X: np.ndarray) -> bool:
    singular = np.linalg.svd(StandardScaler().fit_transform(X), compute_uv=False)
    return len(singular) < X.shape[1] or singular[-1] < 1e-7 * singular[0]


def _cost(module: Any, function: str, X: np.ndarray, *edits: tuple[str, str]) -> str:
    scores, seconds = timed(getattr(module, function), X)
    same, fewer = timed(getattr(mended(module, *edits), function), X)
    np.testing.assert_allclose(same, scores, rtol=1e-8)
    rows, columns = X.shape
    return f"{format_seconds(seconds)} → {format_seconds(fewer)} on {rows:,} x {columns}"


def pca_refits(data: Data) -> str:
    return _cost(pca, "pca_scores_svd", data.noise(20_000, 30), *ONE_SVD)


def row_loops(data: Data) -> str:
    return _cost(pca, "pca_scores_svd", data.noise(20_000, 30), NO_ROW_LOOP)


def kernel_refits(data: Data) -> str:
    return _cost(kernel_pca, "kernel_pca_scores", data.noise(1000, 10), *ONE_EIGH)


def kernel_memory(data: Data) -> str:
    peaks = []
    for X in (data.noise(1000, 2), data.noise(2000, 2)):
        tracemalloc.start()
        kernel_pca.kernel_pca_scores(X)
        peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB for {len(X):,} rows")
        tracemalloc.stop()
    return ", ".join(peaks)


def kernel_gamma(data: Data) -> str:
    forms = mended(kernel_pca, OLD_GAMMA, *ONE_EIGH), mended(kernel_pca, *ONE_EIGH)
    aurocs, agreement = [], []
    for X, y in data.tables(rows=300):
        scores = [form.kernel_pca_scores(X) for form in forms]
        aurocs.append([roc_auc_score(y, score) for score in scores])
        agreement.append(spearmanr(*scores)[0])
    return (
        f"AUROC {change(aurocs)} on 300 rows of {len(aurocs)} tables; "
        f"the two rankings have a mean Spearman of {np.mean(agreement):.3f}"
    )


def own_rows_only(spec: str, rows: int, data: Data) -> str:
    """Both sides use the maintained detector: the re-creation has no fitted model to keep."""
    aurocs = []
    for X, y in data.tables(rows):
        new = ~np.isin(np.arange(len(X)), clean_training_rows(y))
        detector = detector_from_spec(spec)
        together = detector.fit(X).train_scores_[new]
        apart = detector.fit(X[~new]).anomaly_score(X[new])
        aurocs.append([roc_auc_score(y[new], scores) for scores in (together, apart)])
    return f"AUROC {change(aurocs)} on {len(aurocs)} tables"


def one_column(data: Data) -> str:
    X = data.noise(1000, 1)
    X[0] = 100
    highest = pca.pca_scores(X).max()
    return f"with a value of 100 in standard normal noise, no score is above {highest:.0e}"


def ties(data: Data) -> str:
    flags = steps.flag_top(np.repeat([0.0, 1.0], [85, 15]), contamination=0.1)
    return f"of 15 equal outliers in 100 rows, a share of 0.1 flags {flags[85:].sum()}"


def _outcomes(published: Callable, sound: Callable, tables: list) -> str:
    """How `published` fares on the tables with a singular covariance, beside `sound`."""
    raised = not_finite = 0
    aurocs = []
    for X, y in tables:
        with np.errstate(all="ignore"):
            try:
                scores = published(X)
            except np.linalg.LinAlgError:
                raised += 1
                continue
        if np.isfinite(scores).all():
            aurocs.append([roc_auc_score(y, scores), roc_auc_score(y, sound(X))])
        else:
            not_finite += 1
    text = f"of {len(tables)} singular tables, {raised} raise and {not_finite} get NaN or infinity"
    return text + (
        f"; on the {len(aurocs)} that finish, AUROC {change(aurocs)}" if aurocs[1:] else ""
    )


def _singular_tables(data: Data) -> list:
    return [(X, y) for X, y in data.tables() if _is_singular(X)]


def singular(form: str, data: Data) -> str:
    sound = mended(mahalanobis, *PSEUDO_INVERSE).mahalanobis_distances
    return _outcomes(getattr(mahalanobis, form), sound, _singular_tables(data))


def _pcc_figures(module: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float, np.ndarray]:
    scores = robust_pcc_scores(module.RobustPCC(X), X)
    return roc_auc_score(y, scores), f1_score(y, scores > 1), scores > 1


def _pcc_effect(tables: list, *edits: tuple[str, str]) -> str:
    sound = mended(robust_pcc, *edits)
    pairs = [(_pcc_figures(robust_pcc, X, y), _pcc_figures(sound, X, y)) for X, y in tables]
    auroc, f1, flags = ([(a[i], b[i]) for a, b in pairs] for i in range(3))
    before, after = np.mean([[a.mean(), b.mean()] for a, b in flags], axis=0)
    return (
        f"flags differ on {sum((a != b).any() for a, b in flags)} of {len(tables)}; "
        f"flagged {before:.2%} → {after:.2%}; AUROC {change(auroc)}; F1 {change(f1)}"
    )


@lru_cache(maxsize=1)
def _regular_tables(data: Data) -> list:
    """The tables, with their models, on which RobustPCC's zero eigenvalue does not interfere."""
    with np.errstate(all="ignore"):  # trimming can leave a table singular
        fits = [(X, y, robust_pcc.RobustPCC(X)) for X, y in data.tables() if not _is_singular(X)]
    return [(X, y, model) for X, y, model in fits if model.eigenvalues[-1] > 1e-10]


def empty_minor_set(data: Data) -> str:
    regular = _regular_tables(data)
    struck = [(X, y) for X, y, model in regular if model.n_minor == 0]
    training, new = np.array_split(data.noise(20_000, 10), 2)
    forms = robust_pcc, mended(robust_pcc, *NO_MINOR_TEST)
    before, after = (form.RobustPCC(training).predict(new).mean() for form in forms)
    return (
        f"false alarms on new Gaussian rows {before:.2%} → {after:.2%}. It strikes {len(struck)} "
        f"of {len(regular)} tables, where {_pcc_effect(struck, *NO_MINOR_TEST)}"
    )


def not_centred(data: Data) -> str:
    return _pcc_effect([(X, y) for X, y, _ in _regular_tables(data)], *CENTRE_AGAIN)


def zero_eigenvalue(data: Data) -> str:
    # Both forms trim by a pseudo-inverse. Otherwise the Mahalanobis fault would strike first.
    forms = mended(robust_pcc), mended(robust_pcc, FLOOR)
    for form in forms:
        form.mahalanobis_distances = mended(mahalanobis, *PSEUDO_INVERSE).mahalanobis_distances
    scorers = [lambda X, form=form: robust_pcc_scores(form.RobustPCC(X), X) for form in forms]
    tables = _singular_tables(data)
    with np.errstate(all="ignore"):
        stopped = sum(error_of(robust_pcc.RobustPCC, X) is not None for X, _ in tables)
    return f"trimming raises first on {stopped}. Past that, {_outcomes(*scorers, tables)}"


MEASURES = {
    "row-loops": row_loops,
    "ties": ties,
    "pca-refits": pca_refits,
    "pca-own-rows": partial(own_rows_only, "pca", 1000),
    "pca-one-column": one_column,
    "kernel-refits": kernel_refits,
    "kernel-memory": kernel_memory,
    "kernel-own-rows": partial(own_rows_only, "kernel-pca", 300),
    "kernel-gamma": kernel_gamma,
    "mahalanobis-singular": partial(singular, "mahalanobis_distances"),
    "pca-space-singular": partial(singular, "pca_space_scores"),
    "mahalanobis-own-rows": partial(own_rows_only, "mahalanobis", 1000),
    "pcc-empty-minor": empty_minor_set,
    "pcc-not-centred": not_centred,
    "pcc-zero-eigenvalue": zero_eigenvalue,
}
