"""Rank detectors on a table without labels."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Iterable, Iterator, Mapping

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state

from ad_adrank._auto.detector import TRAININGS
from ad_adrank._ranking import clusters, suspects
from ad_adrank._ranking.draws import Trial, aurocs
from ad_adrank._ranking.panel import build_panel, fit_and_score
from ad_adrank._ranking.result import AGGREGATIONS, Ranking
from ad_core import as_table, numerics, params, progress_to, report_progress
from ad_core.parallel import single_threaded_blas

_METHODS = ("suspects", "v1")
# Fewer leave v1 with one cluster, and LOF with no neighbourhood smaller than the table.
_FEWEST_ROWS = 40


def rank(
    X: Any,
    detectors: Iterable[Any] | Mapping[str, Any] | None = None,
    method: str = "suspects",
    training: str = "mixed",
    random_state: Any = None,
    *,
    aggregation: str = "mean",
    selection: str = "composite",
    n_draws: int | None = None,
    max_rows: int = 4000,
    n_jobs: int | None = -1,
) -> Ranking:
    """Order detectors by how well each finds stand-ins for the anomalies of ``X``.

    Works for avoiding detectors that suit a table badly. Fails when the real anomalies are unlike
    the stand-ins, and is seldom exact about first place. ``auto`` picks the default method's
    stand-ins, so it cannot be judged fairly by that method.

    In the default method under "mixed", two draws in three add a second opinion to ``auto``'s: the
    distance to nearby rows, mainly in the columns that set the suspects apart. Under "clean", the
    draws take turns among the held-out rows, copies with 30% of their cells taken from other rows,
    and copies with 10% of their cells set anywhere in the column's range.

    v1 allows at most one cluster for 20 rows, and draws at least 20 rows. Its "composite" rating of
    a cluster is the mean of how small it is, how far from its three nearest centroids, and how far
    its members lie from their own.

    Parameters
    ----------
    X : a table of at least 40 rows of finite numbers.
    detectors : registered names or estimators (ad's, scikit-learn's or PyOD's), as a list or as a
        dict that names them. ``DEFAULT_PANEL`` by default. One that fails is ranked last.
    method : "suspects", or "v1" for ADRank as first defined.
    training : "mixed" if ``X``, on which the chosen detector will be fitted, may hold anomalies;
        "clean" if all its rows are known normal. v1 makes no difference between them.
    random_state : seeds the draws, and each detector that has no seed of its own.
    aggregation : how draws combine: "mean", "borda", or "variance" for the mean weighted with each
        draw's variance across detectors.
    selection : the clusters that v1 draws from: "composite", "smallest" or "random".
    n_draws : 240 by default, which share one fit; for v1, 40, with a fit each.
    max_rows : a larger table is sampled to this many rows.
    n_jobs : joblib's workers, which are threads unless a joblib context says otherwise.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 3)) * [1, 1, 1000]
    >>> ranking = rank(X, ["knn", "iforest"], random_state=0)
    >>> ranking.order  # knn sees only the column with the largest units
    ['iforest', 'knn']
    >>> detector = ranking.detectors[ranking.best].fit(X)
    """
    params.check_choice("method", method, _METHODS)
    params.check_choice("training", training, TRAININGS)
    params.check_choice("aggregation", aggregation, AGGREGATIONS)
    params.check_choice("selection", selection, clusters.SELECTIONS)
    if selection != "composite" and method != "v1":
        raise ValueError(f"selection={selection!r} applies only to method='v1'")
    if n_draws is not None:
        params.check_integer("n_draws", n_draws)
    params.check_integer("max_rows", max_rows, minimum=_FEWEST_ROWS)
    params.check_n_jobs(n_jobs)
    params.check_seed(random_state)
    if not isinstance(random_state, Integral):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    seed = int(random_state)

    panel, rows = build_panel(detectors, seed), _sample(X, max_rows, seed)
    with progress_to(None):
        if method == "v1":
            n_draws = n_draws or clusters.N_DRAWS
            trials = list(clusters.cluster_trials(rows, selection, n_draws, seed))
        else:
            trials = [suspects.trial(rows, training, n_draws or suspects.N_DRAWS, seed, n_jobs)]
    if not trials:
        raise ValueError(
            "X has too few distinct rows to hold a cluster out; use the default method"
        )

    results: dict[str, list[np.ndarray]] = {name: [] for name in panel}
    failures: dict[str, str] = {}
    for name, outcome in _run(panel, trials, n_jobs):
        if isinstance(outcome, str):
            failures.setdefault(name, outcome)
        else:
            results[name].append(outcome)
    draws = {name: np.concatenate(found) for name, found in results.items() if name not in failures}
    if not draws:
        causes = "; ".join(f"{name}: {error}" for name, error in failures.items())
        raise ValueError(f"Every detector failed. {causes}")
    kinds = [draw.kind for trial in trials for draw in trial.draws]
    return Ranking(draws, kinds, failures, panel, aggregation)


def _sample(X: Any, max_rows: int, seed: int) -> np.ndarray:
    table = as_table(X)
    if len(table) < _FEWEST_ROWS:
        raise ValueError(f"Ranking needs at least {_FEWEST_ROWS} rows, but X has {len(table)}")
    rows = np.array(table[numerics.landmarks(len(table), max_rows, seed)], np.float64, order="C")
    if (rows == rows[0]).all():
        raise ValueError("The rows to rank on are all the same, so no detector can tell them apart")
    return rows


def _run(
    panel: Mapping[str, Any], trials: list[Trial], n_jobs: int | None
) -> Iterator[tuple[str, np.ndarray | str]]:
    """Each detector's name with its outcome, trial after trial."""
    tasks = [(name, trial) for trial in trials for name in panel]
    with single_threaded_blas():
        outcomes = Parallel(n_jobs, prefer="threads", return_as="generator")(
            delayed(_attempt)(panel[name], trial) for name, trial in tasks
        )
        for done, outcome in enumerate(outcomes):
            report_progress("ranking", done + 1, len(tasks))
            yield tasks[done][0], outcome


def _attempt(detector: Any, trial: Trial) -> np.ndarray | str:
    """The AUROC of each draw, or what went wrong."""
    try:
        with progress_to(None):
            scores = fit_and_score(detector, trial)
    except Exception as error:  # anybody's detector, so any error
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    return aurocs(scores, trial.draws)
