"""What the 2018 script's scrambled centres cost, and its comparison of ADOA with KADOA."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import ad_core

from .. import Charts, Job, Result, Results, Setup, Study, Table, auroc_and_ap, markdown_table
from ._labelled import boosted_trees, marks, quality_table
from ._results import format_mean, under

_SYNTHETIC_TABLES = 10


def _centres(table: Table) -> Result:
    from historical.adoa import ADOA, cluster_centres

    class Unscrambled(ADOA):
        def centres(self) -> np.ndarray:
            return cluster_centres(self.Z[: self.n_known], self.clustering, self.seed)

    X, y, positions = table.sample()
    # The script crashes if the known rows are all equal.
    if len(np.unique(X[positions], axis=0)) < 2:
        return {}
    known = marks(len(X), positions)
    return {
        name: auroc_and_ap(y[~known], script(X[known], X[~known], boosted_trees()).predict_proba())
        for name, script in (("scrambled", ADOA), ("intact", Unscrambled))
    }


def _synthetic(seed: int) -> Result:
    from historical.tables import adoa_table

    X, known, truth = adoa_table(seed)
    shared = {"classifier": boosted_trees(), "max_samples": None, "random_state": 0}
    linear = ad_core.create("kernel-pca", kernel="linear")
    detectors = {
        "adoa": ad_core.create("adoa", **shared),
        "kadoa": ad_core.create("kadoa", scorer=linear, **shared),
        "auto-labelled": ad_core.create("auto-labelled", random_state=0),
    }
    return {
        name: auroc_and_ap(truth, detector.fit(X, known).train_scores_[~known])
        for name, detector in detectors.items()
    }


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.all_tables():
        yield Job(table.key, partial(_centres, table))
    for seed in range(_SYNTHETIC_TABLES):
        yield Job(f"synthetic/{seed}", partial(_synthetic, seed))


def render(results: Results, charts: Charts) -> str:
    real = [result for result in results.values() if "intact" in result]
    gains = np.array([result["intact"]["ap"] - result["scrambled"]["ap"] for result in real])
    labels = {"scrambled": "centres scrambled, as published", "intact": "centres intact"}
    synthetic = under("synthetic", results).values()
    rows = [
        [f"`{name}`", *(format_mean((r[name] for r in synthetic), f) for f in ("auroc", "ap"))]
        for name in ("adoa", "kadoa", "auto-labelled")
    ]
    wins = sum(result["kadoa"]["auroc"] > result["adoa"]["auroc"] for result in synthetic)
    parts = [
        f"The maintained detectors on the {len(synthetic)} synthetic tables of [the 2018 "
        "comparison](../../historical/experiments.md#adoa-against-kadoa), which has the scripts' "
        "own figures. `adoa` and `kadoa` use boosted trees, and KADOA, which is Ma Xiao's own "
        f"variation and not peer reviewed, a linear kernel. KADOA has the higher AUROC on {wins}.",
        markdown_table(["detector", "AUROC", "AP"], rows),
    ]
    if len(gains) > 1:
        error = gains.std(ddof=1) / len(gains) ** 0.5
        parts += [
            "The script in `historical/` sorts its cluster centres column by column. Under the "
            "`known` protocol, with `HistGradientBoostingClassifier(max_iter=50)`, leaving them "
            f"intact changes AP by {gains.mean():+.3f} (standard error {error:.3f}), and raises "
            f"it on {np.sum(gains > 0)} of {len(gains)} tables. Those on which it crashes are "
            "left out.",
            markdown_table(*quality_table(results, labels)),
        ]
    return "\n\n".join(parts)


STUDY = Study("Known anomalies: ADOA and KADOA", jobs, render)
