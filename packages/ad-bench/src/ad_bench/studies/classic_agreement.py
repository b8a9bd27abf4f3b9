"""How closely the deterministic classic detectors match PyOD's training scores."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import ad_core
from ad_core.numerics import spread_sample

from .. import Charts, Job, Result, Results, Setup, Study, Table, markdown_table
from ._peers import LARGE_SVM_ROWS, large_svm_table, pyod_model
from ._results import under

_TOLERANCE = 1e-6
# The exact solution takes over a minute for each. These three agreed least in a trial of the nine
# largest tables at 16,000 rows.
_SVM_TABLES = ("cover", "donors", "skin")
_RANKED_ROWS = 3000
#: What docs/classic.md names as left to rounding or to search order in PyOD.
_EXCEPTIONS = {
    "knn": "",
    "lof": "rows that depend on a tie for the 20th neighbour",
    "ocsvm": "",
    "ecod": "exactly symmetric columns",
    "copod": "exactly symmetric columns",
    "hbos": "columns with a value on an inner bin edge",
}


def _gaps(name: str, Z: np.ndarray) -> np.ndarray:
    ours = ad_core.create(name).fit(Z).train_scores_
    return np.abs(ours - pyod_model(name).fit(Z).decision_scores_)


def _rows_free_of_ties(Z: np.ndarray, k: int = 20) -> np.ndarray:
    # scikit-learn's matrix products round too coarsely to show a tie, so it is a tree where cheap.
    search = NearestNeighbors(n_neighbors=k + 1, algorithm="kd_tree" if Z.shape[1] < 64 else "auto")
    distances, indices = search.fit(Z).kneighbors()
    tied = np.isclose(distances[:, k - 1], distances[:, k], rtol=1e-9, atol=0)
    return ~(tied | tied[indices[:, :k]].any(axis=1))


def _columns_free_of_rounding(name: str, Z: np.ndarray) -> np.ndarray:
    if name == "hbos":
        places = 10 * (Z - Z.min(axis=0)) / np.where(np.ptp(Z, axis=0), np.ptp(Z, axis=0), 1)
        on_edge = (np.abs(places - places.round()) < 1e-8) & (places > 0.5) & (places < 9.5)
        return ~on_edge.any(axis=0)
    return (np.abs((Z**3).mean(axis=0)) > 1e-9) | (np.ptp(Z, axis=0) == 0)


def _compare(table: Table) -> Result:
    X = table.sample()[0]
    Z = StandardScaler().fit_transform(X[np.sort(np.unique(X, axis=0, return_index=True)[1])])
    if len(Z) <= 21:  # PyOD's LOF needs more rows than neighbours
        return {}
    result = {}
    for name, exception in _EXCEPTIONS.items():
        gaps = rest = _gaps(name, Z)
        if name == "lof":
            rest = gaps[_rows_free_of_ties(Z)]
        elif exception and not (kept := _columns_free_of_rounding(name, Z)).all():
            rest = _gaps(name, Z[:, kept]) if kept.any() else gaps[:0]
        result[name] = {"all": gaps.max(), "rest": rest.max() if len(rest) else None}
    return result


def _rank_against_exact(table: Table) -> Result:
    from sklearn.svm import OneClassSVM

    Z = large_svm_table(table)
    ranked = spread_sample(np.arange(len(Z)), _RANKED_ROWS)
    exact = -OneClassSVM(gamma="auto").fit(Z).decision_function(Z[ranked])
    ours = ad_core.create("ocsvm").fit(Z).train_scores_[ranked]
    return {"spearman": stats.spearmanr(ours, exact)[0]}


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.all_tables():
        yield Job(f"equal/{table.key}", partial(_compare, table))
    for table in setup.data.tables("adbench", LARGE_SVM_ROWS):
        if table.name in _SVM_TABLES:
            yield Job(f"svm/{table.name}", partial(_rank_against_exact, table))


def render(results: Results, charts: Charts) -> str:
    tables = under("equal", results).values()
    rows = []
    for name, exception in _EXCEPTIONS.items():
        whole = [table[name]["all"] for table in tables]
        rest = [table[name]["rest"] for table in tables if table[name]["rest"] is not None]
        counts = [
            f"{sum(gap <= _TOLERANCE for gap in gaps)} of {len(gaps)}" for gaps in (whole, rest)
        ]
        rows.append([f"`{name}`", counts[0], exception, counts[1], f"{max(rest, default=0):.0e}"])
    parts = [
        "Tables on which every training score is within 1e-6 of PyOD's, on each table's sample, "
        "standardised and without duplicate rows. The later columns leave out the cases that PyOD "
        "settles by rounding or search order, which [classic.md](../classic.md) describes.",
        markdown_table(
            ["detector", "equal", "leaving out", "equal then", "largest gap then"], rows
        ),
    ]
    ranks = {table: found["spearman"] for table, found in under("svm", results).items()}
    if ranks:
        parts += [
            f"`ocsvm` against scikit-learn's exact solution, both fitted on {LARGE_SVM_ROWS:,} "
            f"standardised rows and compared on {_RANKED_ROWS:,} of them:",
            markdown_table(
                ["table", *ranks], [["Spearman", *(f"{r:.4f}" for r in ranks.values())]]
            ),
        ]
    return "\n\n".join(parts)


STUDY = Study("The classic detectors' agreement with their peers", jobs, render)
