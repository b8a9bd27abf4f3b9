"""Do the two forms of the Mahalanobis distance agree? A re-creation of a 2018 experiment.

The description names no data, so these are the comparison's tables. Their columns are nearly
independent, which would hide a wrong covariance, so they are mixed and moved first.
"""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from ad_bench import markdown_table
from historical.mahalanobis import mahalanobis_distances, pca_space_scores
from historical.tables import comparison_table

from . import command

NAME = "mahalanobis_equivalence"


def measure(tables: int = 10, shrink: int = 1) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each table's distances and PCA-space scores."""
    results = []
    for seed in range(tables):
        X, _ = comparison_table(seed, shrink)
        random, width = np.random.default_rng([seed, 1]), X.shape[1]
        X = X @ random.standard_normal((width, width)) + random.uniform(-10, 10, width)
        results.append((mahalanobis_distances(X), pca_space_scores(X)))
    return results


def largest_gap(distances: np.ndarray, scores: np.ndarray) -> float:
    return float(np.abs(scores / distances**2 - 1).max())


def same_order(distances: np.ndarray, scores: np.ndarray) -> bool:
    return np.array_equal(np.argsort(distances), np.argsort(scores))


def describe(results: list[tuple[np.ndarray, np.ndarray]]) -> str:
    row = [
        f"{sum(len(distances) for distances, _ in results):,}",
        f"{sum(same_order(*pair) for pair in results)} of {len(results)}",
        f"{max(largest_gap(*pair) for pair in results):.0e}",
    ]
    header = ["rows", "tables in the same order", "largest relative gap to the squared distance"]
    return markdown_table(header, [row])


def draw(results: list[tuple[np.ndarray, np.ndarray]]) -> Figure:
    figure, (left, right) = command.panels(2)
    distances, scores = results[0]
    grid = np.linspace(0, distances.max(), 100)
    left.plot(grid, grid**2, color=command.GREY, linewidth=1, label="the distance squared")
    left.plot(distances, scores, ".", color=command.BLUE, label="rows of the first table")
    left.set(xlabel="Mahalanobis distance", ylabel="PCA-space score")
    left.legend(frameon=False)
    right.semilogy([largest_gap(*pair) for pair in results], "o", color=command.BLUE)
    right.set(xlabel="table", ylabel="largest relative gap", xticks=range(len(results)))
    return figure


def main(arguments: list[str] | None = None) -> None:
    command.run(NAME, command.parser(NAME, __doc__), arguments, measure, describe, draw)


if __name__ == "__main__":
    main()
