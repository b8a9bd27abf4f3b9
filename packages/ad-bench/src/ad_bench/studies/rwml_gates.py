"""Each AutoCEGAR gate against RW-1, at equal settings."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import Charts, Job, Results, Setup, Study, markdown_table
from ._rwml import grade_series, published_series

_SEEDS = (0, 1, 2)
_VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "rw1": ("`rw1`", {}),
    "ungated": ("`autocegar`, `lam=0` (its loss, with no gate)", {"lam": 0}),
    "published": ('`gate="published"`', {"gate": "published"}),
    "per-step": ('`gate="per-step"`', {"gate": "per-step"}),
    "persistence": ('`gate="persistence"`', {"gate": "persistence"}),
}


def jobs(setup: Setup) -> Iterator[Job]:
    for variant, (_, params) in _VARIANTS.items():
        name = "rw1" if variant == "rw1" else "autocegar"
        for seed in _SEEDS:
            for series, _record in published_series(setup.data, ["MSL"]):
                run = partial(grade_series, series, name, random_state=seed, **params)
                yield Job(f"{variant}/{seed}/{series.name}", run)


def render(results: Results, charts: Charts) -> str:
    def by_seed_and_file(variant: str, field: str) -> np.ndarray:
        values = [run[field] for key, run in results.items() if key.startswith(f"{variant}/")]
        return np.reshape(values, (len(_SEEDS), -1))

    baseline = by_seed_and_file("rw1", "ap")
    files = baseline.shape[1]
    rows = []
    for variant, (label, _) in _VARIANTS.items():
        ap = by_seed_and_file(variant, "ap")
        gain = (ap - baseline).mean(axis=0)
        comparison = [f"{gain.mean():+.3f} ± {gain.std(ddof=1) / files**0.5:.3f}", np.sum(gain > 0)]
        rows.append(
            [
                label,
                f"{ap.mean():.3f}",
                " / ".join(f"{seed:.3f}" for seed in ap.mean(axis=1)),
                *(["", ""] if variant == "rw1" else comparison),
                f"{by_seed_and_file(variant, 'auroc').mean():.3f}",
            ]
        )
    header = ["detector", "AUC-PR", "by seed", "gain over `rw1`", "files won", "AUROC"]
    return (
        f"The {files} MSL files, {len(_SEEDS)} seeds, and every other setting at its default (200 "
        "epochs, `l1_weight` 0.001). The gain is in AUC-PR, with its standard error over files. "
        "AutoCEGAR changes RW-1's loss as well as adding a gate, so a gate's own effect is its "
        "distance from the second row.\n\n" + markdown_table(header, rows)
    )


STUDY = Study("Neural series detectors: AutoCEGAR's gates", jobs, render)
