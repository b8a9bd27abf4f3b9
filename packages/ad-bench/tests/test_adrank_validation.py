"""The ranking's validation study, end to end, on five synthetic tables."""

import numpy as np
import pytest

from ad_bench import Charts, DataFolder
from ad_bench.store import Store
from ad_bench.studies import _adrank_report, adrank_validation
from ad_bench.studies._selection import agreement, cross_validated

PANEL = ["knn", "ecod", "hbos", "pca", "mahalanobis"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Tables whose anomalies break the relations between columns, which have unequal units."""
    root = tmp_path_factory.mktemp("data")
    (root / "adbench").mkdir()
    for seed in range(5):
        random, width = np.random.default_rng(seed), 3 + seed
        y = np.arange(500) < 25
        X = random.normal(size=(500, 1)) + 0.2 * random.normal(size=(500, width))
        X[y] = random.normal(size=(25, width))
        np.savez(root / "adbench" / f"table{seed}.npz", X=X * 10.0 ** np.arange(width), y=y)
    store = Store(root, "smoke")
    jobs = list(adrank_validation.jobs_for(DataFolder(root), PANEL))
    for job in jobs:
        store.save(job.key, job.run())
    saved = store.load()
    return {job.key: saved[job.key] for job in jobs}


@pytest.mark.parametrize("protocol", ["mixed", "clean"])
def test_the_default_method_finds_the_true_order_and_the_controls_do_not(results, protocol):
    cases = _adrank_report.grouped(results)[protocol, "adbench"]
    figures = _adrank_report.graded(cases)
    rho = {method: np.mean([t["rho"] for t in tables]) for method, tables in figures.items()}
    assert len(cases) == 5
    assert rho["default"] > 0.6
    assert abs(rho["control 1: scrambled"]) < 0.2
    assert rho["control 2: geometry alone"] == 0


def test_the_report_has_every_method_and_claims_no_bar_on_five_tables(results, tmp_path):
    text = adrank_validation.render(results, Charts(tmp_path))
    for method in ("default", "v1", "v1, Borda", "fixed order", "control 3: random clusters"):
        assert text.count(f"\n| {method} |") == 2
    assert text.count("met by neither method") == 2


def test_agreement_on_a_worked_example():
    truth = {"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.6}
    scores = {"a": 3, "b": 4, "c": 2, "d": -np.inf, "crashed in truth": 9}
    expected = {"rho": 0.8, "tau": 2 / 3, "top1": 0, "top3": 1, "regret": 0.1, "pick": 0.8}
    assert agreement(scores, truth) == pytest.approx(expected)
    assert agreement(dict.fromkeys(truth, 0), truth)["top1"] == 0.25


def test_cross_validation_gives_no_credit_for_choosing_noise():
    figures = np.random.default_rng(0).normal(size=(200, 500))
    assert abs(cross_validated(figures, ["a"] * 200).mean()) < 0.15 < figures.mean(axis=0).max()
