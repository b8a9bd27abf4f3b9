"""Whether the views of auto-series would be chosen again without the family they are graded on."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from sklearn.metrics import average_precision_score

from ad_core.numerics import spread_sample

from .. import Charts, Job, Result, Results, Series, Setup, Study, markdown_table
from ._series import PROTOCOLS, family_of, fit_under

_WIDEST = (512, 256, 128)
_LEFT_OUT = ("nothing", "error", "cycle", "relation", "summary", "shape", "discord")
_GRADED_STEPS = 20_000
_SMALL_FAMILY = 3


def _measure(series: Series) -> Result:
    X, y, n_train = series.load()
    steps = spread_sample(np.arange(len(y)), _GRADED_STEPS)
    marks: dict[str, list[float]] = {}
    for protocol in PROTOCOLS:
        views = fit_under(protocol, "auto-series", X, n_train).view_scores(X)
        del views["surprise"]
        for widest, left_out in product(_WIDEST, _LEFT_OUT):
            total = sum(
                evidence[steps]
                for name, evidence in views.items()
                if int(name.partition(" ")[2] or 0) <= widest and not name.startswith(left_out)
            )
            label = f"up to {widest}" + ("" if left_out == "nothing" else f", no {left_out}")
            marks.setdefault(label, []).append(average_precision_score(y[steps], total))
    means = {label: float(np.mean(both)) for label, both in marks.items()}
    return {"family": family_of(series), "ap": means}


def jobs(setup: Setup) -> Iterator[Job]:
    for series in setup.data.series():
        yield Job(series.name, partial(_measure, series))


def render(results: Results, charts: Charts) -> str:
    labels = list(next(iter(results.values()))["ap"])
    names = [run["family"] for run in results.values()]
    groups = np.array([name if names.count(name) >= _SMALL_FAMILY else "others" for name in names])
    table = np.array([[run["ap"][label] for label in labels] for run in results.values()])
    families = sorted(set(groups))
    means = np.array([table[groups == family].mean(axis=0) for family in families])
    # With one family there is nothing to choose by, and the sum of no rows picks the default.
    picks = [int(np.delete(means, row, 0).sum(axis=0).argmax()) for row in range(len(means))]
    held_out = means[np.arange(len(means)), picks]
    rows = [
        [family, labels[pick], f"{mark:.3f}", f"{own[0]:.3f}", f"{own.max():.3f}"]
        for family, pick, mark, own in zip(families, picks, held_out, means, strict=True)
    ]
    totals = (held_out.mean(), means[:, 0].mean(), means.max(axis=1).mean())
    rows.append(["**mean**", "", *(f"{total:.3f}" for total in totals)])
    header = [
        "family left out",
        "chosen on the others",
        "its AUC-PR",
        "the default",
        "its own best",
    ]
    return (
        f"{len(labels)} sets of views, by the widest window and one kind left out; the default is "
        f'"{labels[0]}". For each family, the set with the best mean over the other families is '
        "graded on it. The figures are the mean of both protocols, for the views' plain sum at up "
        f"to {_GRADED_STEPS:,} steps of each file. Families with under {_SMALL_FAMILY} files are "
        "pooled. The other constants were set with all families in view, so this does not test "
        "them.\n\n" + markdown_table(header, rows)
    )


STUDY = Study("Time series: leaving one family out", jobs, render)
