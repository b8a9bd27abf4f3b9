"""How much of `auto`'s quality comes from having been chosen on the tables that grade it?"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import rankdata

from .. import CORPORA, Charts, Job, Result, Results, Setup, Study, Table, markdown_table
from ..protocols import detector_from_spec
from ._selection import FOLDS, cross_validated

# The rival views are the study's own, and need not follow a change in `auto`. Its views and weights
# are read from the fitted detector.
_N_REFERENCES = 256
_VIEWS = ("correlations", "ranks", "neighbours")
_WEIGHTS = [weights for weights in product((0, 1, 2), repeat=4) if 1 in weights]


def _auroc(y: np.ndarray, scores: np.ndarray) -> float:
    """scikit-learn's takes twenty times as long, and there are hundreds for each table."""
    normal, anomalous = np.sort(scores[y == 0]), scores[y == 1]
    wins = normal.searchsorted(anomalous) + normal.searchsorted(anomalous, "right")
    return float(wins.mean() / (2 * len(normal)))


def _on_autos_scale(scores: np.ndarray) -> np.ndarray:
    """Roughly that of a view: deviations above the median, on a log scale beyond three."""
    scaled: np.ndarray = 3 * np.arcsinh((scores - np.median(scores)) / (3 * scores.std() or 1))
    return scaled


def _distances(X: np.ndarray, references: np.ndarray) -> list[np.ndarray]:
    """Mean Manhattan distance to the nearest three references, and to the nearest fifth."""
    ordered = np.sort(cdist(X, X[references[:_N_REFERENCES]], "cityblock"), axis=1)[:, 1:]
    return [_on_autos_scale(ordered[:, :k].mean(axis=1)) for k in (3, ordered.shape[1] // 5)]


def _grade_candidates(table: Table) -> Result:
    from ad_adrank import AutoDetector

    X, y, _ = table.sample()
    detector = AutoDetector(random_state=0).fit(X)
    unit = detector.weights_["ranks"]
    views = {n: detector.weights_[n] / unit * s for n, s in detector.view_scores(X).items()}
    first, second, third = (views.pop(name) for name in _VIEWS)
    rest = sum(views.values())  # these are 0 for most rows, and are taken as one
    weighted = [_auroc(y, a * first + b * second + c * third + d * rest) for a, b, c, d in _WEIGHTS]

    varying = X[:, np.ptp(X, axis=0) > 0]
    ranks = rankdata(varying, axis=0) / (len(X) + 1)
    Z = (varying - np.median(varying, axis=0)) / varying.std(axis=0)
    tamed = np.arcsinh(Z / np.abs(Z).mean(axis=0))
    everyone = np.arange(len(X))
    trusted = np.flatnonzero(first + second <= np.percentile(first + second, 75))
    others = [
        _on_autos_scale(detector_from_spec(name).fit(X).train_scores_)
        for name in ("iforest", "ecod", "hbos", "loda", "mahalanobis")
    ]
    near = [d for form in (ranks, ndtri(ranks), Z, tamed) for d in _distances(form, everyone)]
    trimmed = [d for form in (ranks, Z, tamed) for d in _distances(form, trusted)]
    slots = ([first, *others, 0], [second, *near], [third, *trimmed, 0])
    mixes = [_auroc(y, a + b + c + rest) for a, b, c in product(*slots)]
    return {"weights": weighted, "views": mixes}


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.all_tables():
        yield Job(table.key, partial(_grade_candidates, table))


def render(results: Results, charts: Charts) -> str:
    corpora = [key.split("/")[0] for key in results]
    weights, views = (
        np.array([result[key] for result in results.values()]) for key in ("weights", "views")
    )
    figures = {"`auto`": weights[:, _WEIGHTS.index((1, 1, 1, 1))]}
    for name, alone in zip(_VIEWS, ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0)), strict=True):
        figures[f"{name} alone"] = weights[:, _WEIGHTS.index(alone)]
    figures[f"weights chosen from {len(_WEIGHTS)} on the other tables"] = cross_validated(
        weights, corpora
    )
    figures[f"views chosen from {views.shape[1]} mixes on the other tables"] = cross_validated(
        views, corpora
    )
    present = list(dict.fromkeys(corpora))
    rows = [
        [name, *(f"{values[np.array(corpora) == corpus].mean():.3f}" for corpus in present)]
        for name, values in figures.items()
    ]
    return (
        "Mean AUROC under `mixed`. `auto` learns nothing across tables, but its views were "
        f"chosen on these ones. The last two rows repeat such a choice within {FOLDS} folds of "
        "tables, among other detectors, column transforms, neighbourhood sizes and trimming. The "
        "search made in development was wider still, so even they may be a little optimistic.\n\n"
        + markdown_table(["score", *(CORPORA[corpus] for corpus in present)], rows)
    )


STUDY = Study("`auto`, cross-validated by table", jobs, render)
