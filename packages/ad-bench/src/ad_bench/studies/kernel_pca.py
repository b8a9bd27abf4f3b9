"""Kernel PCA through landmarks: how close to exact, and how fast."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from scipy.stats import spearmanr

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    Table,
    detector_from_spec,
    format_ratio,
    geometric_mean,
    race_on,
)

_ROWS = 3000


def _agreement(table: Table) -> Result:
    X = table.sample()[0]
    exact = detector_from_spec("kernel-pca:exact=True").fit(X).train_scores_
    approximate = detector_from_spec("kernel-pca").fit(X).train_scores_
    return {"spearman": spearmanr(exact, approximate)[0], "table": table.name}


def _speed(table: Table) -> Result:
    from pyod.models.kpca import KPCA

    contestants = {"ours": detector_from_spec("kernel-pca").fit, "peer": lambda X: KPCA().fit(X)}
    return race_on(table.sample()[0], contestants, seconds_each=0.5)


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.tables("adbench", min_rows=_ROWS):
        yield Job(f"agreement/{table.name}", partial(_agreement, table))
    for table in setup.data.tables("adbench", min_rows=10_000):
        yield Job(f"timed/speed/{table.name}", partial(_speed, table))


def render(results: Results, charts: Charts) -> str:
    agreements = [result for result in results.values() if "spearman" in result]
    races = [result for result in results.values() if "peer" in result]
    parts = []
    if agreements:
        worst = min(agreements, key=lambda result: result["spearman"])
        parts.append(
            f"On {_ROWS:,} rows of each of the {len(agreements)} ADBench tables that have as many, "
            "Spearman's correlation of the default scores with `exact=True` has a mean of "
            f"{fmean(result['spearman'] for result in agreements):.3f}, and is lowest on "
            f"{worst['table']} ({worst['spearman']:.3f})."
        )
    if races:
        ratios = [race["peer"]["seconds"] / race["ours"]["seconds"] for race in races]
        parts.append(
            f"On {_ROWS:,} rows of the {len(races)} largest, fit plus training scores is "
            f"{format_ratio(geometric_mean(ratios))} as fast as PyOD's KPCA (geometric mean; "
            f"{format_ratio(min(ratios))} at worst)."
        )
    return "\n\n".join(parts)


STUDY = Study("Kernel PCA", jobs, render)
