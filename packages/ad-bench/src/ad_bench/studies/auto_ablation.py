"""What each of `auto`'s special views and constants earns: the same runs without it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np

from .. import CORPORA, Charts, Job, Result, Results, Setup, Study, Table, markdown_table
from ..protocols import auroc_and_ap, detector_from_spec
from ._noises import NOISES, share_flagged
from ._results import under

_WHOLE = "nothing"
_SEEDS = 10


def _constant(place: str, value: Any) -> Callable[[], Any]:
    """These are no parameters, so the study reaches in. It fails if one has been renamed."""
    return partial(patch, f"ad_adrank._auto.{place}", value)


def _recipe(view: str | None = None, **changes: Any) -> Any:
    recipes = resolve_name("ad_adrank._auto.detector:_RECIPES")
    weights = recipes["mixed"].weights | ({view: 0.0} if view else {})
    return patch.dict(recipes, mixed=recipes["mixed"]._replace(weights=weights, **changes))


_WITHOUT: dict[str, Callable[[], Any]] = {
    _WHOLE: _recipe,
    "the isolation view": partial(_recipe, "isolation"),
    "the holes view": partial(_recipe, "holes"),
    "the overwhelming view": partial(_recipe, "overwhelming"),
    "its measure for short-tailed columns": _constant("overwhelming._EXPONENTIAL_TAIL", 0),
    "its search for a gap": _constant("overwhelming._SMALLEST_BULK", 0.99),
    "its scale for mostly zero columns": _constant("overwhelming._GAUSSIAN_SIZE_90", math.inf),
    "trusting only 75% of the rows": partial(_recipe, trusted_share=1.0),
    "the logarithm beyond 3 deviations": _constant("detector._LINEAR_UP_TO", 1e3),
    "the limit on acquittal": _constant("detector._MOST_CREDIT", 1e3),
    "clipping before scaling": _constant("views._CLIP", 1e12),
    "the floor at a column's rounding": _constant("views.rounding_steps", lambda o: 0 * o[:, 0]),
    "the discount for later rows": _constant("detector.ROWS_PER_COLUMN", {"mixed": 0}),
}


def _planted(random: np.random.Generator) -> Iterator[tuple[str, np.ndarray, int]]:
    """Tables whose first rows are wrong, each with its name and the number of those rows."""
    n = 2000
    clusters = random.normal(size=(n, 2)) + random.choice([-6, 6], (n, 2))
    clusters[0] = 0
    yield "between clusters", clusters, 1
    x = random.uniform(-2, 2, n)
    curve = np.c_[x, x**2 + random.normal(0, 0.03, n), random.normal(size=n)]
    curve[0] = 0, 2, 0
    yield "off a curve", curve, 1
    yield "off a curve, beside a flag", np.c_[curve, random.random(n) < 0.1], 1
    yield "off a curve, with an absurd value", np.vstack([[0, 1e12, 0], curve]), 2
    net, tax = random.normal(100, 20, n), random.normal(20, 2, n)
    invoices = np.c_[net, tax, net + tax, net + random.normal(0, 2, n)]
    invoices[0, 3] += 24
    for name, beside in {
        "noise": random.normal(size=(n, 40)),
        "a long tail": random.lognormal(size=n),
        "zeros": random.exponential(size=n) * (random.random(n) < 0.08),
    }.items():
        yield f"a relation beside {name}", np.c_[invoices, beside], 1
    size = random.lognormal(size=(n, 1))
    yield "a relation beside an exact one", np.c_[invoices, size, 3 * size], 1
    related = random.normal(size=(n, 3)) @ np.array([[1, 1, 0], [0, 0.1, 0], [0, 0, 1]])
    related[:100, 1] += 2
    yield "a group off a relation", related, 100


def _on_made_up_tables(part: str) -> Result:
    precisions: dict[str, list[float]] = {}
    with _WITHOUT[part]():
        for seed in range(_SEEDS):
            for name, X, wrong in _planted(np.random.default_rng(seed)):
                scores = detector_from_spec("auto").fit(X).train_scores_
                grade = auroc_and_ap(np.arange(len(X)) < wrong, scores)
                precisions.setdefault(name, []).append(grade["ap"])
        flagged = {noise: share_flagged(noise, (2000, 4)) for noise in NOISES}
        flagged["after 100 x 60"] = share_flagged("Gaussian", (100, 60))
    return {"ap": {name: np.mean(each) for name, each in precisions.items()}, "flagged": flagged}


def _on_table(table: Table) -> Result:
    X, y, _ = table.sample()
    grades = {}
    for part, without in _WITHOUT.items():
        with without():
            grades[part] = auroc_and_ap(y, detector_from_spec("auto").fit(X).train_scores_)
    return grades


def jobs(setup: Setup) -> Iterator[Job]:
    for part in _WITHOUT:
        yield Job(f"made up/{part}", partial(_on_made_up_tables, part))
    for table in setup.data.all_tables():
        yield Job(table.key, partial(_on_table, table))


def _worst(own: Result, whole: Result, sign: int, least: float, style: str) -> str:
    """The case that suffers most, if by more than ``least``."""
    name = max(own, key=lambda case: sign * (own[case] - whole[case]))
    suffers = sign * (own[name] - whole[name]) > least
    return f"{name}: {whole[name]:{style}} to {own[name]:{style}}" if suffers else ""


def render(results: Results, charts: Charts) -> str:
    made_up = under("made up", results)
    corpora = {c: list(tables.values()) for c in CORPORA if (tables := under(c, results))}
    columns = [(corpus, figure) for corpus in corpora for figure in ("auroc", "ap")]

    def means(part: str) -> np.ndarray:
        return np.array([np.mean([t[part][f] for t in corpora[c]]) for c, f in columns])

    rows = [[_WHOLE, *(f"{mean:.3f}" for mean in means(_WHOLE)), "", ""]]
    for part in list(_WITHOUT)[1:]:
        own, whole = made_up[part], made_up[_WHOLE]
        rows.append(
            [
                part,
                *(f"{change:+.4f}" for change in means(part) - means(_WHOLE)),
                _worst(own["ap"], whole["ap"], -1, 0.02, ".2f"),
                _worst(own["flagged"], whole["flagged"], 1, 0.0005, ".2%"),
            ]
        )
    header = [f"{CORPORA[corpus]} {figure.upper()}" for corpus, figure in columns]
    return (
        "The change in the mean over tables under `mixed`, with one part left out at a time. Most "
        "parts are there for a fault that these tables seldom hold. So the last columns name the "
        f"made-up table that suffers most: of {len(made_up[_WHOLE]['ap'])} with planted faults "
        f"({_SEEDS} seeds), and of {len(made_up[_WHOLE]['flagged'])} clean ones.\n\n"
        + markdown_table(["without", *header, "planted faults, AP", "clean rows flagged"], rows)
    )


STUDY = Study("`auto`, part by part", jobs, render)
