"""Each row of the tables in docs/migrating.md holds for the real PyOD and scikit-learn."""

import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from pyod.models.lof import LOF
from scipy.stats import spearmanr
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import LocalOutlierFactor

from ad_bench import detector_from_spec

PAGE = (Path(__file__).parents[1] / "docs" / "migrating.md").read_text("utf-8")


def rows_under(heading):
    table = PAGE.split(f"\n| {heading} | ad |")[1].split("\n\n")[0]
    return [
        re.fullmatch(r"\| `(.+)` \| `(.+?)` \| (.+) \|", row).groups()
        for row in table.split("\n")[2:]
    ]


@pytest.fixture(scope="module")
def X():
    random = np.random.default_rng(0)
    rows = random.normal(size=(500, 4)) * random.uniform(0.5, 2, (500, 1))
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)


@pytest.mark.parametrize(
    ("peer", "theirs", "ours"),
    [(LOF(), *row[:2]) for row in rows_under("PyOD")]
    + [
        (LocalOutlierFactor(novelty=True, contamination=0.1), *row[:2])
        for row in rows_under("scikit-learn")
    ],
)
def test_names_and_signs(peer, theirs, ours, X):
    X_new = np.r_[0.9 * X[:50], [[9, 9, 9, 9]]]
    expected = eval(theirs, {"model": peer.fit(X), "X_new": X_new})
    model = detector_from_spec("lof:contamination=0.1").fit(X)
    assert len(set(expected)) > 1
    np.testing.assert_allclose(eval(ours, {"model": model, "X_new": X_new}), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("peer", "spec", "claim"),
    [
        (f"{library}.{name}", spec, claim)
        for library in ("pyod.models", "sklearn")
        for name, spec, claim in rows_under(f"in `{library}`")
    ],
)
def test_counterparts(peer, spec, claim, X):
    model = pkgutil.resolve_name(peer)()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    model.fit(X)
    if peer.startswith("pyod"):
        theirs = model.decision_scores_
    elif isinstance(model, LocalOutlierFactor):
        theirs = -model.negative_outlier_factor_
    else:
        theirs = -model.score_samples(X)
    ours = detector_from_spec(spec).fit(X).train_scores_
    if claim.startswith("equal"):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    else:
        assert spearmanr(ours, theirs).statistic > 0.8


def test_roc_auc_grades_backwards_and_the_pages_scorer_does_not(X):
    y = np.arange(len(X)) < 6
    X = np.where(y[:, None], 40 * X, X)
    example = {"X": X, "y": y}
    exec(PAGE.partition("## Tuning with labels")[2].split("```")[1].removeprefix("python"), example)
    for scoring, expected in [("roc_auc", 0), (example["auroc"], 1)]:
        found = cross_val_score(example["KNN"](), X, y, scoring=scoring, cv=StratifiedKFold(3))
        np.testing.assert_allclose(found, expected, atol=0.05)
