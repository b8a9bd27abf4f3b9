"""How many anomalies fifty looks find, when each round of five learns from the verdicts so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import ad_core

from .. import (
    CORPORA,
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    Table,
    best_seconds,
    detector_from_spec,
    markdown_table,
)
from ..data import SAMPLE_ROWS
from ._labelled import marks
from ._results import under
from ._selection import mean_with_interval

_ROUNDS, _LOOKS = 10, 5
_LABELS = {"auto": "`auto`, with no feedback", "auto-labelled": "`auto-labelled`, with `cleared=`"}
_TIMED_VERDICTS = 40

#: New scores from the masks of the known and the cleared rows.
Ranker = Callable[[np.ndarray, np.ndarray], np.ndarray]


def share_found(y: np.ndarray, first: np.ndarray, rank: Ranker) -> float:
    """The anomalies found, over the most that the looks could find.

    >>> share_found(np.arange(200) % 50 == 0, -np.arange(200.0), lambda *_: -np.arange(200.0))
    0.25
    """
    seen, scores, y = np.zeros(len(y), dtype=bool), first, y == 1
    for done in range(_ROUNDS):
        if done and not seen[y].all():
            scores = rank(seen & y, seen & ~y)
        seen[np.argsort(np.where(seen, np.inf, -scores), kind="stable")[:_LOOKS]] = True
    return float(seen[y].sum() / min(y.sum(), _ROUNDS * _LOOKS))


def _refit(X: np.ndarray, known: np.ndarray, cleared: np.ndarray) -> np.ndarray:
    detector = detector_from_spec("auto-labelled")
    assert isinstance(detector, ad_core.LabelledDetector)
    return detector.fit(X, known, cleared=cleared).train_scores_


def _review(table: Table) -> Result:
    X, y, known = table.sample()
    if len(known) == 0:
        return {}
    first = detector_from_spec("auto").fit(X).train_scores_
    return {
        "auto": share_found(y, first, lambda *_: first),
        "auto-labelled": share_found(y, first, partial(_refit, X)),
    }


def _time_round(table: Table) -> Result:
    X, y, known = table.sample()
    if len(known) == 0 or len(X) < SAMPLE_ROWS:
        return {}
    cleared = (y == 0) & (np.cumsum(y == 0) <= _TIMED_VERDICTS - len(known))
    refit = partial(_refit, X, marks(len(X), known), cleared)
    refit()  # the first call loads the compiled code
    return {"seconds": best_seconds(refit), "columns": X.shape[1]}


def jobs(setup: Setup) -> Iterator[Job]:
    for name, run in (("found", _review), ("time", _time_round)):
        for table in setup.data.all_tables():
            yield Job(f"{name}/{table.key}", partial(run, table))


def render(results: Results, charts: Charts) -> str:
    found = {c: [r for r in under(f"found/{c}", results).values() if r] for c in CORPORA}
    found = {corpus: tables for corpus, tables in found.items() if tables}
    rows = [
        [label, *(mean_with_interval([r[name] for r in tables]) for tables in found.values())]
        for name, label in _LABELS.items()
    ]
    header = ["", *(f"{CORPORA[c]}, {len(tables)} tables" for c, tables in found.items())]
    timed = [result for result in under("time", results).values() if result]
    speeds = []
    for low, high in ((1, 20), (21, 100), (101, 10_000)):
        if seconds := [r["seconds"] for r in timed if low <= r["columns"] <= high]:
            widest = max(r["columns"] for r in timed if r["columns"] <= high)
            times = (f"{each:.3f}" for each in (np.median(seconds), max(seconds)))
            speeds.append([f"{low} to {widest:,}", str(len(seconds)), *times])
    return "\n\n".join(
        [
            "Start from `auto`'s ranking. Ten times, reveal the labels of the five highest rows "
            "not yet seen, and fit again. The grade is the anomalies found, over the most that 50 "
            "looks could find, with its 95% interval. The method's constants were chosen on these "
            "tables.",
            markdown_table(header, rows),
            f"Seconds for one round, with {SAMPLE_ROWS:,} rows and {_TIMED_VERDICTS} verdicts:",
            markdown_table(["columns", "tables", "median", "slowest"], speeds),
        ]
    )


STUDY = Study("Learning from a review", jobs, render)
