"""The write-up of the ranking's validation study."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import rankdata

from .. import CORPORA, Results, markdown_table
from ._selection import FOLDS, agreement, cross_validated, mean_with_interval

if TYPE_CHECKING:
    from ad_adrank import Ranking

_BAR_RHO, _BAR_TOP1, _BAR_TABLES = 0.6, 0.4, 30
# One shuffle a table leaves the first control's mean uncertain by about 0.1.
_SHUFFLES = 10


@dataclass(frozen=True)
class Case:
    """One table under one protocol."""

    truth: dict[str, float]
    rankings: dict[str, Ranking]


Groups = dict[tuple[str, str], list[Case]]
#: For each method, each table's figures.
Graded = dict[str, list[dict[str, float]]]


def grouped(results: Results) -> Groups:
    """The cases of each (protocol, corpus)."""
    from ad_adrank import Ranking

    cases: dict[str, Case] = {}
    groups: Groups = defaultdict(list)
    for key, result in results.items():
        method, place = key.split("/", 1)
        if method == "truth":
            protocol, corpus, _ = place.split("/")
            cases[place] = Case(result, {})
            groups[protocol, corpus].append(cases[place])
        else:
            draws = {name: np.array(values) for name, values in result["draws"].items()}
            cases[place].rankings[method] = Ranking(draws, result["kinds"], result["failures"], {})
    return groups


def _fixed_order(cases: list[Case]) -> dict[str, float]:
    places = defaultdict(list)
    for case in cases:
        ranks = rankdata(list(case.truth.values())) / (len(case.truth) + 1)
        for name, place in zip(case.truth, ranks, strict=True):
            places[name].append(place)
    return {name: float(np.mean(values)) for name, values in places.items()}


def _scrambled(ranking: Ranking, random: np.random.Generator) -> dict[str, float]:
    means = random.permuted(np.array(list(ranking.draws.values())), axis=0).mean(axis=1)
    return {**ranking.scores, **dict(zip(ranking.draws, means, strict=True))}


def graded(cases: list[Case]) -> Graded:
    fixed, random = _fixed_order(cases), np.random.default_rng(0)
    figures: Graded = defaultdict(list)
    for case in cases:
        v1 = case.rankings["v1"]
        orders = {
            "default": case.rankings["default"].scores,
            "v1": v1.scores,
            "v1, Borda": v1.aggregated("borda").scores,
            "v1, by variance": v1.aggregated("variance").scores,
            "fixed order": fixed,
            # Whatever the clusters' geometry scores, it gives every detector that same number.
            "control 2: geometry alone": dict.fromkeys(case.truth, 0.0),
        }
        if "random" in case.rankings:
            orders["control 3: random clusters"] = case.rankings["random"].scores
        for method, scores in orders.items():
            figures[method].append(agreement(scores, case.truth))
        shuffles = [agreement(_scrambled(v1, random), case.truth) for _ in range(_SHUFFLES)]
        means = {key: float(_column(shuffles, key).mean()) for key in shuffles[0]}
        figures["control 1: scrambled"].append(means)
    return dict(sorted(figures.items(), key=lambda item: item[0] if "control" in item[0] else ""))


def _column(tables: list[dict[str, float]], figure: str) -> np.ndarray:
    return np.array([table[figure] for table in tables])


def _group_section(protocol: str, corpus: str, figures: Graded) -> str:
    styles = {"rho": ".3f", "tau": ".2f", "top1": ".0%", "top3": ".0%", "regret": ".3f"}
    header = ["method", "Spearman", "Kendall", "top-1", "top-3", "regret", "AUROC of the pick"]
    rows = [
        [
            method,
            *(mean_with_interval(_column(tables, key), style) for key, style in styles.items()),
            f"{_column(tables, 'pick').mean():.3f}",
        ]
        for method, tables in figures.items()
    ]
    rho = {method: _column(tables, "rho") for method, tables in figures.items()}
    pairs = [("default", "v1"), ("default", "fixed order"), ("v1", "control 3: random clusters")]
    gaps = "; ".join(
        f"{first} less {second.split(': ')[-1]}, {mean_with_interval(rho[first] - rho[second])}"
        for first, second in pairs
        if second in rho
    )
    n_tables = len(rho["default"])
    meeting = [
        method
        for method in ("default", "v1")
        if n_tables >= _BAR_TABLES
        and rho[method].mean() >= _BAR_RHO
        and _column(figures[method], "top1").mean() >= _BAR_TOP1
    ]
    return (
        f"### {CORPORA[corpus]}, `{protocol}`: {n_tables} tables\n\n{markdown_table(header, rows)}"
        f"\n\nPaired differences in Spearman: {gaps}. "
        f"The preregistered bar is met by {' and '.join(meeting) or 'neither method'}."
    )


def _rho_by_mix(case: Case) -> list[float]:
    """Spearman for each subset of the default method's kinds of draw."""
    ranking = case.rankings["default"]
    kinds = list(dict.fromkeys(ranking.draw_kinds))
    figures = []
    for size in range(1, len(kinds) + 1):
        for mix in combinations(kinds, size):
            kept = np.isin(ranking.draw_kinds, mix)
            means = {name: values[kept].mean() for name, values in ranking.draws.items()}
            figures.append(agreement({**ranking.scores, **means}, case.truth)["rho"])
    return figures


def _checks_section(groups: Groups, figures: dict[tuple[str, str], Graded]) -> str:
    rows = []
    for protocol in dict.fromkeys(protocol for protocol, _ in groups):
        cases = [(c, case) for (p, c), group in groups.items() if p == protocol for case in group]
        corpora = [corpus for corpus, _ in cases]
        held_out = cross_validated(np.array([_rho_by_mix(case) for _, case in cases]), corpora)
        for corpus in dict.fromkeys(corpora):
            tables = figures[protocol, corpus]["default"]
            sureness = [case.rankings["default"].confidence for case in groups[protocol, corpus]]
            halves = np.array_split(_column(tables, "top1")[np.argsort(sureness)], 2)
            rows.append(
                [
                    f"{CORPORA[corpus]}, `{protocol}`",
                    f"{_column(tables, 'rho').mean():.3f}",
                    f"{held_out[np.array(corpora) == corpus].mean():.3f}",
                    f"{np.mean(sureness):.0%}",
                    *(f"{half.mean():.0%}" if len(half) else "" for half in halves),
                ]
            )
    header = ["tables", "Spearman", "cross-validated", "mean `confidence`"]
    return (
        "### The default method's own choices\n\n"
        "Its kinds of draw were chosen on these tables, so its figures above are optimistic. The "
        f"cross-validated figure chooses which of them to mix on the other tables ({FOLDS} folds); "
        "it does not repeat the earlier search that found the kinds.\n\n"
        + markdown_table([*header, "top-1, less sure half", "top-1, surer half"], rows)
    )


def sections(results: Results) -> list[str]:
    groups = grouped(results)
    figures = {key: graded(cases) for key, cases in groups.items()}
    parts = [_group_section(*key, group) for key, group in figures.items()]
    return [*parts, _checks_section(groups, figures)]
