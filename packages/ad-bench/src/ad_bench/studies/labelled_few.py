"""What one, three or ten known anomalies are worth, and what else they reveal."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    Table,
    auroc_and_ap,
    detector_from_spec,
    markdown_table,
)
from ._labelled import marks, quality_table

_COUNTS = (1, 3, 10)
_ESTIMATORS = ("auto-labelled", "pu-elkan-noto")


def _fitted(name: str, X: np.ndarray, known: np.ndarray) -> Any:
    return detector_from_spec(name).fit(X, marks(len(X), known))


def _new_kind(X: np.ndarray, y: np.ndarray, known: np.ndarray) -> Result:
    """Move 1% of the normal rows by six standard deviations in two random columns each."""
    random, X = np.random.default_rng(0), X.copy()
    spread = X.std(axis=0)
    moved = random.choice(np.flatnonzero(y == 0), max(3, len(X) // 100), replace=False)
    for row in moved:
        columns = random.permutation(np.flatnonzero(spread))[:2]
        X[row, columns] += 6 * spread[columns] * random.choice([-1, 1], len(columns))
    detector = _fitted("auto-labelled", X, known)
    return {"flagged": float(np.mean(detector.train_scores_[moved] > detector.threshold_))}


def _marked_at_random(X: np.ndarray, seed: int) -> Result:
    rows = np.random.default_rng(seed).choice(len(X), 10, replace=False)
    detector = _fitted("auto-labelled", X, rows)
    flagged = np.mean(detector.train_scores_ > detector.threshold_)
    return {"pattern": detector.has_pattern_, "flagged": float(flagged)}


def _measure(table: Table) -> Result:
    X, y, known = table.sample()
    if len(known) == 0:
        return {}
    result: Result = {"new kind": _new_kind(X, y, known)}
    result["random"] = [_marked_at_random(X, seed) for seed in range(2)]
    baseline = detector_from_spec("iforest").fit(X).train_scores_
    for count in _COUNTS:
        graded = ~marks(len(X), known[:count])
        detector = _fitted("auto-labelled", X, known[:count])
        result[str(count)] = auroc_and_ap(y[graded], detector.train_scores_[graded])
        if count == 1:
            result["iforest"] = auroc_and_ap(y[graded], baseline[graded])
    for name, fitted in zip(
        _ESTIMATORS, (detector, _fitted("pu-elkan-noto", X, known)), strict=True
    ):
        share = fitted.anomaly_share_
        result[name] = None if share is None else float(share / y[graded].mean())
    return result


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.all_tables():
        yield Job(table.key, partial(_measure, table))


def render(results: Results, charts: Charts) -> str:
    labels = {"iforest": "`iforest`, none known"}
    labels |= {str(count): f"`auto-labelled`, {count} known" for count in _COUNTS}
    tables = [result for result in results.values() if result]
    shares = []
    for name in _ESTIMATORS:
        ratios = np.array([table[name] for table in tables if table[name] is not None])
        close = np.mean((ratios >= 0.5) & (ratios <= 2))
        shares.append([f"`{name}`", len(ratios), f"{np.median(ratios):.2f}", f"{close:.0%}"])
    flagged = np.mean([table["new kind"]["flagged"] for table in tables])
    markings = [marking for table in tables for marking in table["random"]]
    fooled = [marking["flagged"] for marking in markings if marking["pattern"]]
    return "\n\n".join(
        [
            "The `known` protocol with the first one, three or all ten of its known anomalies. "
            "`iforest` is graded on the same rows as the fit with one.",
            markdown_table(*quality_table(results, labels)),
            "A kind of anomaly that none of the ten shows: 1% of each table's rows were moved by "
            f"six standard deviations in two random columns. `auto-labelled` flags {flagged:.0%} "
            "of them.",
            f"With ten rows marked at random, it sees a pattern in {len(fooled)} of "
            f"{len(markings)} fits, and then flags up to {max(fooled, default=0):.0%} of the rows.",
            f"`anomaly_share_` over the true share, with ten known, on {len(tables)} tables:",
            markdown_table(["detector", "tables with an estimate", "median", "within 2x"], shares),
        ]
    )


STUDY = Study("Known anomalies: how few are enough", jobs, render)
