"""ADOA against KADOA, both as first published. A re-creation of a 2018 experiment.

KADOA is Ma Xiao's own variation of ADOA, and was not peer reviewed. ad-bench's `labelled-adoa`
study runs the maintained detectors on the same tables.
"""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score, roc_auc_score

from ad_bench import auroc_and_ap, markdown_table
from historical.adoa import ADOA
from historical.tables import adoa_table

from . import command

NAME = "adoa_kadoa"
FIGURES = {"auroc": "AUROC", "ap": "AP", "f1": "F1 at 0.5", "first": "AUROC of the first score"}


class LinearKADOA(ADOA):
    """The scores of `KADOA(kernel="linear")`, without its minutes of work on each table.

    With that kernel, the pre-image is the PCA reconstruction with each component shrunk by
    s^2 / (s^2 + 1), where s is its singular value.
    """

    def isolation_scores(self) -> np.ndarray:
        left, singular, right = np.linalg.svd(self.Z, full_matrices=False)
        shrunk = left * singular**3 / (singular**2 + 1)
        explained = np.cumsum(singular**2) / np.sum(singular**2)
        return sum(
            weight * np.linalg.norm(self.Z - shrunk[:, :k] @ right[:k], axis=1)
            for k, weight in enumerate(explained, start=1)
        )


def measure(tables: int = 10, shrink: int = 1) -> dict[str, dict[str, list[float]]]:
    """Each method's figures on each table's unlabelled rows."""
    results = {name: {figure: [] for figure in FIGURES} for name in ("ADOA", "KADOA")}
    for seed in range(tables):
        X, known, truth = adoa_table(seed, shrink)
        for name, method in zip(results, (ADOA, LinearKADOA)):
            trees = HistGradientBoostingClassifier(max_iter=50, random_state=0)
            model = method(X[known], X[~known], trees)
            probabilities = model.predict_proba()
            figures = auroc_and_ap(truth, probabilities)
            figures["f1"] = f1_score(truth, probabilities > 0.5)
            figures["first"] = roc_auc_score(truth, model.isolation_scores()[model.n_known :])
            for figure, value in figures.items():
                results[name][figure].append(value)
    return results


def describe(results: dict[str, dict[str, list[float]]]) -> str:
    rows = [[name, *(f"{np.mean(results[name][f]):.3f}" for f in FIGURES)] for name in results]
    wins = [np.greater(results["KADOA"][f], results["ADOA"][f]) for f in FIGURES]
    rows.append(["tables that KADOA wins", *(f"{won.sum()} of {len(won)}" for won in wins)])
    return markdown_table(["method", *FIGURES.values()], rows)


def draw(results: dict[str, dict[str, list[float]]]) -> Figure:
    figure, axes = command.panels(3)
    for panel, key in zip(axes, FIGURES):
        for name, colour in zip(results, (command.BLUE, command.ORANGE)):
            panel.plot(results[name][key], "o", color=colour)
        panel.set(title=FIGURES[key], xlabel="table", xticks=range(len(results["ADOA"][key])))
    labels = ["ADOA", "KADOA (not peer reviewed)"]
    figure.legend(axes[0].lines, labels, loc="outside upper center", ncols=2, frameon=False)
    return figure


def main(arguments: list[str] | None = None) -> None:
    command.run(NAME, command.parser(NAME, __doc__), arguments, measure, describe, draw)


if __name__ == "__main__":
    main()
