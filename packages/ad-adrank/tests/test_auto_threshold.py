"""`auto` flags what the table's own tail does not explain."""

import numpy as np
import pytest

from ad_adrank import AutoDetector


def orders(random, n):
    units, price = 1 + random.poisson(3, n), random.lognormal(2, 0.9, n).round(2)
    rebate = random.choice([0, 0.05, 0.25], n, p=[0.75, 0.19, 0.06])
    return np.c_[units, price, rebate, (units * price * (1 - rebate)).round(2)]


def beside_noise(column):
    return lambda random, n: np.c_[column(random, n), random.randn(n, 4)]


ORDINARY = {
    "lognormal": lambda random, n: np.exp(random.randn(n, 1) + random.randn(n, 3) / 2),
    "Student's t": lambda random, n: random.standard_t(3, (n, 4)),
    "low counts": lambda random, n: random.poisson(random.gamma(1, 1, (n, 1)) * [0.2, 0.6, 2, 8]),
    "orders": orders,
    "a rounded share": lambda random, n: (random.lognormal(3, 1.3, (n, 1)) * [1, 0.07]).round(2),
    "a flag": beside_noise(lambda random, n: random.rand(n) < 0.03),
    "a rare amount": beside_noise(
        lambda random, n: random.lognormal(size=n) * (random.rand(n) < 0.04)
    ),
    "a near segment": lambda random, n: random.randn(n, 5) + 8 * (random.rand(n, 1) < 0.12),
    "a far segment": lambda random, n: random.randn(n, 5) + 40 * (random.rand(n, 1) < 0.07),
}


def fit(X, training="mixed"):
    return AutoDetector(training, random_state=0).fit(X)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("training", ["mixed", "clean"])
@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_table_and_its_later_rows_get_next_to_no_flags(kind, training, seed):
    X = ORDINARY[kind](np.random.RandomState(seed), 4000)
    flags = fit(X[:2000], training).is_anomaly(X)
    assert max(flags[:2000].mean(), flags[2000:].mean()) <= 0.0075


@pytest.mark.parametrize("kind", ORDINARY)
def test_gross_faults_in_it_are_flagged_and_bring_no_others_with_them(kind):
    X = ORDINARY[kind](np.random.RandomState(0), 2000).astype(float)
    X[:15, -1] = np.abs(X[:, -1]).max() * np.linspace(50, 150, 15)
    flags = fit(X).is_anomaly(X)
    assert flags[:15].all()
    assert flags[15:].mean() <= 0.01


@pytest.mark.parametrize("size", [10, 40, 90])
def test_a_small_far_cluster_is_flagged(size):
    X = np.random.RandomState(0).randn(2000, 5)
    X[:size] += 8
    flags = fit(X).is_anomaly(X)
    assert flags[:size].all()
    assert flags[size:].mean() <= 0.002


def test_more_gross_faults_than_a_segment_holds_are_flagged_if_they_differ():
    X = np.random.RandomState(0).randn(2000, 6)
    X[np.arange(160), np.arange(160) % 6] = np.linspace(100, 200, 160)
    assert fit(X).is_anomaly(X).tolist() == [True] * 160 + [False] * 1840


@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_a_lone_gross_value_among_nine_rows_is_flagged(n_columns, seed):
    X = np.random.RandomState(seed).normal(100, 10, (9, n_columns))
    X[4, 0] = 1000
    assert np.flatnonzero(fit(X).is_anomaly(X)).tolist() == [4]


BY_CHANCE = {
    "a lone low count": lambda random, n: random.poisson(0.2, (n, 1)),
    "a lone count": lambda random, n: random.poisson(3, (n, 1)),
    "five flags": beside_noise(lambda random, n: random.rand(n, 5) < 0.05),
    "very rare flags": lambda random, n: np.c_[random.rand(n, 10) < 0.004, random.randn(n, 2)],
}


@pytest.mark.parametrize("kind", BY_CHANCE)
def test_flags_and_counts_that_chance_explains(kind):
    shares = []
    for seed in range(3):
        X = BY_CHANCE[kind](np.random.RandomState(seed), 4000).astype(float)
        shares.append(AutoDetector(random_state=0).fit(X[:2000]).is_anomaly(X[2000:]).mean())
    assert np.mean(shares) <= 0.0075


def test_flags_that_come_together_beyond_chance_are_flagged():
    X = BY_CHANCE["five flags"](np.random.RandomState(0), 2000)
    X[:20, :5] = 1
    assert AutoDetector(random_state=0).fit(X).is_anomaly(X[:20]).all()


def test_a_count_far_beyond_the_others_is_flagged_although_it_recurs():
    X = BY_CHANCE["a lone low count"](np.random.RandomState(0), 2000).astype(float)
    X[:12] = 30
    assert AutoDetector(random_state=0).fit(X).is_anomaly(X[:12]).all()


@pytest.mark.parametrize("count", [4, 30, 100])
def test_gross_faults_in_rows_with_flags_do_not_raise_the_threshold(count):
    random = np.random.RandomState(0)
    X = BY_CHANCE["five flags"](random, 2000)
    X[:count, -1] = 30 * 2 ** random.uniform(0, 6, count)
    assert AutoDetector(random_state=0).fit(X).is_anomaly(X[:count]).all()
