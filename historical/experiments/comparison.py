"""Nine detectors by F1 and run time. A re-creation of a 2018 experiment.

Each series runs in its plain form and as the maintained detector. The code of the two SVM series is
lost, so both of their forms are new work.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM

from ad_bench import detector_from_spec, format_seconds, markdown_table
from historical.kernel_pca import kernel_pca_scores
from historical.mahalanobis import mahalanobis_distances
from historical.pca import pca_scores
from historical.report import timed
from historical.robust_pcc import RobustPCC
from historical.tables import comparison_table

from . import command

NAME = "comparison"
PLAIN, MAINTAINED = FORMS = ("plain", "maintained")


def robust_pcc_scores(model: RobustPCC, X: np.ndarray) -> np.ndarray:
    """The script only flags. This is above 1 where it does, and so can be cut at any share."""
    major, minor = model.deviations(X)
    return np.maximum(major / model.thresholds[0], minor / model.thresholds[1])


def _svm(X: np.ndarray, kernel: str) -> np.ndarray:
    Z = scale(X)
    return -OneClassSVM(kernel=kernel, nu=0.5, gamma="auto").fit(Z).decision_function(Z)


def _maintained(spec: str, X: np.ndarray) -> np.ndarray:
    return detector_from_spec(spec).set_params(n_jobs=1).fit(X).train_scores_


class Series(NamedTuple):
    plain: Callable[[np.ndarray], np.ndarray]
    spec: str
    slow: bool = False  # the plain form takes minutes for each table


SERIES = {
    "Isolation Forest": Series(
        lambda X: -IsolationForest(random_state=0).fit(X).score_samples(X), "iforest"
    ),
    "LOF": Series(lambda X: -LocalOutlierFactor(20).fit(X).negative_outlier_factor_, "lof"),
    "Mahalanobis": Series(mahalanobis_distances, "mahalanobis"),
    "PCA": Series(pca_scores, "pca"),
    "kernel PCA, linear": Series(
        partial(kernel_pca_scores, kernel="linear"), "kernel-pca:kernel=linear", slow=True
    ),
    "kernel PCA, rbf": Series(kernel_pca_scores, "kernel-pca", slow=True),
    "RobustPCC": Series(lambda X: robust_pcc_scores(RobustPCC(X), X), "robust-pcc"),
    "SVM, linear (new work)": Series(partial(_svm, kernel="linear"), "ocsvm:kernel=linear"),
    "SVM, rbf (new work)": Series(partial(_svm, kernel="rbf"), "ocsvm"),
}


def f1_at_true_share(truth: np.ndarray, scores: np.ndarray) -> float:
    return f1_score(truth, np.isin(np.arange(len(truth)), np.argsort(-scores)[: truth.sum()]))


def measure(tables: int = 10, shrink: int = 1, all_kernels: bool = False) -> dict[Any, np.ndarray]:
    """For each series and form, a row of F1 and CPU seconds for each table."""
    data = [comparison_table(seed, shrink) for seed in range(tables)]
    results = {}
    for name, series in SERIES.items():
        maintained = partial(_maintained, series.spec)
        maintained(data[0][0])  # imports and compiles
        for form, score in zip(FORMS, (series.plain, maintained)):
            rows = []
            first_only = series.slow and form == PLAIN and not all_kernels
            for X, truth in data[:1] if first_only else data:
                scores, seconds = timed(score, X)
                rows.append((f1_at_true_share(truth, scores), seconds))
            results[name, form] = np.array(rows)
    return results


def describe(results: dict[Any, np.ndarray]) -> str:
    rows, notes = [], []
    for name, series in SERIES.items():
        plain, maintained = (results[name, form] for form in FORMS)
        mark = "†" if len(plain) < len(maintained) else ""
        f1 = [f"{plain[:, 0].mean():.3f}{mark}", f"{maintained[:, 0].mean():.3f}"]
        times = [format_seconds(plain[:, 1].mean()) + mark, format_seconds(maintained[:, 1].mean())]
        rows.append([name, f"`{series.spec}`", *f1, *times])
        if mark:
            notes.append(f"{maintained[0, 0]:.3f} for {name}")
    header = [f"{figure}, {form}" for figure in ("F1", "CPU time") for form in FORMS]
    table = markdown_table(["series", "maintained as", *header], rows)
    if not notes:
        return table
    return (
        f"{table}\n\n† On the first table only. There the maintained form's F1 is "
        f"{' and '.join(notes)}."
    )


def draw(results: dict[Any, np.ndarray]) -> Figure:
    figure, axes = command.panels(2, height=4.6, sharey=True)
    for column, panel in enumerate(axes):
        for row, name in enumerate(SERIES):
            for form, colour, shift in zip(FORMS, (command.GREY, command.BLUE), (-0.15, 0.15)):
                values = results[name, form][:, column]
                heights = np.full(len(values), row + shift)
                panel.plot(values, heights, "o", color=colour, alpha=0.6, markersize=4)
        panel.grid(axis="x", alpha=0.3)
    axes[0].set(xlabel="F1 at the true share of outliers (a dot for each table)")
    axes[0].set_yticks(range(len(SERIES)), list(SERIES))
    axes[0].invert_yaxis()
    axes[1].set(xlabel="CPU seconds on one thread", xscale="log")
    figure.legend(axes[0].lines[:2], FORMS, loc="outside upper center", ncols=2, frameon=False)
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser(NAME, __doc__)
    parser.add_argument(
        "--all-kernels", action="store_true", help="run plain kernel PCA on every table: slow"
    )
    command.run(NAME, parser, arguments, measure, describe, draw)


if __name__ == "__main__":
    main()
