"""`auto-labelled` and `pu-bagging` against pulearn, and `adoa` against the 2018 script."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    auroc_and_ap,
    detector_from_spec,
    format_ratio,
    format_seconds,
    markdown_table,
    race,
)
from ._labelled import boosted_trees, marks
from ._peers import pulearn_bagging
from ._results import under

_FEWEST_ROWS, _MOST_ROWS = 50_000, 100_000
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _planted_table() -> tuple[np.ndarray, np.ndarray]:
    """Gaussian noise in which 1% of the rows are moved by 2 in five columns."""
    X = np.random.default_rng(0).standard_normal((_FEWEST_ROWS, 20))
    y = (np.arange(len(X)) % 100 == 0).astype(int)
    X[y == 1, :5] += 2
    return X, y


def _ours(name: str, X: np.ndarray, known: np.ndarray, **params: Any) -> np.ndarray:
    return detector_from_spec(name).set_params(**params).fit(X, known).train_scores_[~known]


def _pulearn(X: np.ndarray, known: np.ndarray, **params: Any) -> np.ndarray:
    return pulearn_bagging(**params).fit(X, known.astype(int)).predict_proba(X[~known])[:, 1]


def _script(classifier: Any, X: np.ndarray, known: np.ndarray) -> np.ndarray:
    from historical.adoa import ADOA

    return ADOA(X[known], X[~known], classifier).predict_proba()


def _contestants(group: str) -> dict[str, Scorer]:
    """The peer comes first."""
    if group == "pu":
        return {
            "pulearn": _pulearn,
            "pulearn, `oob_score=False`": partial(_pulearn, oob_score=False),
            "`auto-labelled`": partial(_ours, "auto-labelled"),
            "`pu-bagging`": partial(_ours, "pu-bagging"),
        }
    classifier = boosted_trees() if group == "adoa" else LogisticRegression()
    adoa = partial(_ours, "adoa", classifier=classifier)
    return {
        "script": partial(_script, classifier),
        "`adoa`": adoa,
        "`adoa`, `max_samples=None`": partial(adoa, max_samples=None),
    }


def _race(group: str, load: Callable[[], tuple[np.ndarray, np.ndarray]]) -> Result:
    X, y = load()
    rows = np.random.default_rng(0).permutation(len(X))[:_MOST_ROWS]
    X, y = X[rows], y[rows]
    known = marks(len(X), np.flatnonzero(y)[:10])
    few = known | (np.arange(len(X)) < 300)
    contestants, scores = _contestants(group), {}

    def run(name: str) -> None:
        scores[name] = contestants[name](X, known)

    timings = race(
        {name: partial(run, name) for name in contestants},
        {name: partial(call, X[few], known[few]) for name, call in contestants.items()},
        rounds=3,
    )
    for name, figures in timings.items():
        figures.update(auroc_and_ap(y[~known], scores[name]))
    return {"shape": X.shape, "order": list(contestants), "contestants": timings}


def jobs(setup: Setup) -> Iterator[Job]:
    tables = {table.name: table.whole for table in setup.data.tables("adbench", _FEWEST_ROWS)}
    for group in ("pu", "adoa", "adoa-logistic"):
        yield Job(f"{group}/noise", partial(_race, group, _planted_table))
        for name, load in tables.items():
            yield Job(f"{group}/{name}", partial(_race, group, load))


def _table(results: Results, group: str) -> str:
    names, rows = [], []
    for table, result in under(group, results).items():
        names = result["order"]
        peer, *others = figures = [result["contestants"][name] for name in names]
        times = [format_seconds(peer["seconds"])] + [
            f"{format_seconds(f['seconds'])} ({format_ratio(peer['seconds'] / f['seconds'])})"
            for f in others
        ]
        precisions = " / ".join(f"{f['ap']:.2f}" for f in figures)
        rows.append([table, "{:,} x {}".format(*result["shape"]), *times, precisions])
    return markdown_table(["table", "size", *names, "AP, in that order"], rows)


def render(results: Results, charts: Charts) -> str:
    return "\n\n".join(
        [
            "The time to fit with ten known anomalies and score the other rows, and in brackets "
            f"the speed against the first column. Tables are cut to {_MOST_ROWS:,} random rows. "
            "pulearn is its bagging of 100 trees with `max_samples=10`, on its default of one "
            "core. It also computes an out-of-bag score by default, so it is shown without that "
            "too. Each AP is of one seed and one choice of the known anomalies.",
            _table(results, "pu"),
            "ADOA, with `HistGradientBoostingClassifier(max_iter=50)` on all sides. By default "
            "`adoa` gives the classifier a reweighted sample of the chosen rows; with "
            "`max_samples=None` it gets them all, as in the script.",
            _table(results, "adoa"),
            "The same with `LogisticRegression()`, which leaves mostly ADOA's own work:",
            _table(results, "adoa-logistic"),
        ]
    )


STUDY = Study("Known anomalies: speed", jobs, render)
