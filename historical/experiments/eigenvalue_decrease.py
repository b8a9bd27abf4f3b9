"""Which eigenvalues fall most once outliers are removed? A re-creation of a 2018 experiment.

The claim is that the first or the last is always among the three that fall most.
"""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import scale

from ad_bench import markdown_table
from historical.steps import flag_top
from historical.tables import eigenvalue_table

from . import command

NAME = "eigenvalue_decrease"
OUTLIER_SHARES = {"1% outliers": 0.01, "no outliers (control)": 0.0}
# The description does not say which of these the script did.
ONCE, AGAIN = READINGS = ("standardised once", "standardised again")


def _eigenvalues(Z: np.ndarray) -> np.ndarray:
    return np.linalg.eigvalsh(np.cov(Z, rowvar=False))[::-1]


def relative_falls(X: np.ndarray, flags: np.ndarray) -> dict[str, np.ndarray]:
    Z = scale(X)
    kept = Z[flags == 0]
    return {
        ONCE: 1 - _eigenvalues(kept) / _eigenvalues(Z),
        AGAIN: 1 - _eigenvalues(scale(kept)) / _eigenvalues(Z),
    }


def top_three(falls: np.ndarray) -> list[int]:
    return np.argsort(-falls)[:3].tolist()


def top_three_as_published(falls: np.ndarray) -> list[int]:
    return top_three(falls[falls > 0])  # Fault: positions among the falls, not among all.


def claim_holds(indices: list[int]) -> bool:
    return 0 in indices or 19 in indices


def measure(tables: int = 10, shrink: int = 1) -> dict[tuple[str, str], list[np.ndarray]]:
    """Each table's relative falls, by kind of table and reading."""
    results: dict[tuple[str, str], list[np.ndarray]] = {}
    for kind, share in OUTLIER_SHARES.items():
        for seed in range(tables):
            X = eigenvalue_table(seed, share, shrink)
            flags = flag_top(-IsolationForest(random_state=seed).fit(X).score_samples(X))
            for reading, falls in relative_falls(X, flags).items():
                results.setdefault((kind, reading), []).append(falls)
    return results


def describe(results: dict[tuple[str, str], list[np.ndarray]]) -> str:
    rows = []
    for (kind, reading), tables in results.items():
        true = [top_three(falls) for falls in tables]
        published = [top_three_as_published(falls) for falls in tables]
        counts = (
            sum(map(claim_holds, published)),
            sum(map(claim_holds, true)),
            sum(indices[0] == 0 for indices in true),
            sum(19 in indices for indices in true),
            sum(a[: len(b)] != b for a, b in zip(true, published)),
        )
        rows.append([f"{kind}, {reading}", *(f"{count} of {len(tables)}" for count in counts)])
    claims = ["claim holds, script's indices", "claim holds, true indices"]
    others = ["0 falls most", "19 in the top three", "script's indices wrong"]
    return markdown_table(["tables", *claims, *others], rows)


def draw(results: dict[tuple[str, str], list[np.ndarray]]) -> Figure:
    figure, axes = command.panels(2, sharey=True)
    for panel, reading in zip(axes, READINGS):
        for kind, colour in zip(OUTLIER_SHARES, (command.BLUE, command.GREY)):
            lines = panel.plot(np.transpose(results[kind, reading]), color=colour, linewidth=0.8)
            lines[0].set_label(kind)
        panel.set(title=reading, xlabel="eigenvalue, largest first", xticks=[0, 5, 10, 15, 19])
        panel.yaxis.set_major_formatter("{x:.0%}")
    axes[0].set_ylabel("fall (a line for each table)")
    axes[0].legend(frameon=False)
    return figure


def main(arguments: list[str] | None = None) -> None:
    command.run(NAME, command.parser(NAME, __doc__), arguments, measure, describe, draw)


if __name__ == "__main__":
    main()
