"""The outcome of a ranking."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ad_core import params

AGGREGATIONS = ("mean", "borda", "variance")


@dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """Detectors in order, with the evidence.

    The measures of sureness say how well the draws agree with each other. They cannot say whether
    the pseudo-anomalies resemble the real ones.

    >>> draws = {"a": np.array([0.9, 0.8, 0.7, 0.6]), "b": np.array([0.5, 0.6, 0.6, 0.7])}
    >>> print(Ranking(draws, ["example"] * 4, {"c": "ValueError: too few rows"}, {}))
       detector  score   error  draws won
    1  a         0.750  ±0.065        75%
    2  b         0.600  ±0.041        25%
    3  c         failed: ValueError: too few rows
    """

    #: For each detector that worked, its AUROC on each draw's pseudo-anomalies.
    draws: dict[str, np.ndarray]
    #: How each draw's pseudo-anomalies were made.
    draw_kinds: list[str]
    #: For each detector that failed, its error.
    failures: dict[str, str]
    #: Every detector as it was ranked, seeded and ready to be fitted.
    detectors: dict[str, Any]
    aggregation: str = "mean"

    def aggregated(self, aggregation: str) -> Ranking:
        """The same draws, combined by "mean", "borda" or "variance". Nothing is fitted again."""
        params.check_choice("aggregation", aggregation, AGGREGATIONS)
        return replace(self, aggregation=aggregation)

    @property
    def scores(self) -> dict[str, float]:
        """Each detector's score, best first. Higher is better, and a failure scores -inf."""
        values, weights = self._terms()
        scores = zip(self.draws, (values * weights).sum(axis=1).tolist())
        ordered = dict(sorted(scores, key=lambda item: -item[1]))
        return {**ordered, **dict.fromkeys(self.failures, -np.inf)}

    @property
    def order(self) -> list[str]:
        """The names, best first. Ties keep the panel's order."""
        return list(self.scores)

    @property
    def best(self) -> str:
        """The name of the first detector; ``detectors[best]`` is the detector itself."""
        return self.order[0]

    @property
    def errors(self) -> dict[str, float]:
        """Each score's standard error over the draws; NaN for a failure or a single draw."""
        values, weights = self._terms()
        n = len(weights)
        deviations = values - (values @ weights)[:, None]
        variances = deviations**2 @ weights**2 * (n / (n - 1) if n > 1 else np.nan)
        return self._in_order(np.sqrt(variances), np.nan)

    @property
    def chance_best(self) -> dict[str, float]:
        """The share of the draws that each detector wins. A tied win is split."""
        values = self._matrix()
        wins = values == values.max(axis=0)
        return self._in_order((wins / wins.sum(axis=0)).mean(axis=1), 0.0)

    @property
    def confidence(self) -> float:
        """The share of the draws that the best detector wins."""
        return self.chance_best[self.best]

    @property
    def stability(self) -> float:
        """The mean Spearman correlation of a single draw's order with the final one."""
        scores, middle = self.scores, (len(self.draws) + 1) / 2
        final = rankdata([scores[name] for name in self.draws]) - middle
        single = rankdata(self._matrix(), axis=0) - middle
        lengths = np.linalg.norm(final) * np.linalg.norm(single, axis=0)
        return float(np.mean(final @ single / np.where(lengths > 0, lengths, 1)))

    def __repr__(self) -> str:
        width = max(len("detector"), *map(len, self.order))
        lines = [f"   {'detector':{width}}  score   error  draws won"]
        errors, won = self.errors, self.chance_best
        for place, (name, score) in enumerate(self.scores.items(), 1):
            figures = f"{score:.3f}  ±{errors[name]:.3f}  {won[name]:9.0%}"
            if name in self.failures:
                figures = f"failed: {self.failures[name]}"
            lines.append(f"{place:<2} {name:{width}}  {figures}")
        return "\n".join(lines)

    def _matrix(self) -> np.ndarray:
        return np.array(list(self.draws.values()))

    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Every aggregation is a weighted mean: its (detectors, draws) values, and the weights."""
        values = self._matrix()
        weights = np.ones(values.shape[1])
        if self.aggregation == "borda":
            values = rankdata(values, axis=0) - 1.0
        elif self.aggregation == "variance" and np.ptp(values, axis=0).any():
            weights = values.var(axis=0)
        return values, weights / weights.sum()

    def _in_order(self, values: np.ndarray, for_failures: float) -> dict[str, float]:
        by_name = dict(zip(self.draws, values.tolist()))
        return {name: by_name.get(name, for_failures) for name in self.order}
