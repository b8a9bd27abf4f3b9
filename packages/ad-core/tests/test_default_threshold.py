"""What an unsupervised detector flags by default: in long tails, segments, and later rows."""

import numpy as np
import pytest
from example_detectors import Plain

import ad_core
from ad_core import _tails
from ad_core.thresholds import tail_threshold

TAILS = {
    "Gaussian": lambda random, n: random.standard_normal(n),
    "uniform": lambda random, n: random.random_sample(n),
    "exponential": lambda random, n: random.standard_exponential(n),
    "lognormal": lambda random, n: random.lognormal(0, 1, n),
    "Pareto": lambda random, n: random.pareto(2.5, n),
    "mostly zero": lambda random, n: random.lognormal(0, 1, n) * (random.rand(n) < 0.15),
}


class FromMedian(ad_core.UnsupervisedDetector):
    def _fit(self, X):
        self.centre_ = np.median(X, axis=0)

    def _score(self, X):
        return np.linalg.norm(X - self.centre_, axis=1)


def noise(n_rows, n_columns, seed=0):
    return np.random.RandomState(seed).standard_normal((n_rows, n_columns))


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("n", [2000, 100_000])
def test_a_tail_of_any_length_is_explained_and_gross_values_in_it_are_not(tail, n):
    for seed in range(5):
        scores = TAILS[tail](np.random.RandomState(seed), n)
        assert np.mean(scores > tail_threshold(scores)) <= 0.005
        scores[: n // 100] = 100 * scores.max()
        flags = scores > tail_threshold(scores)
        assert flags[: n // 100].all()
        assert flags[n // 100 :].mean() <= 0.005


def test_a_lump_within_a_tail_is_flagged():
    scores = np.random.RandomState(0).standard_exponential(3000)
    scores[:60] = np.linspace(7.5, 7.8, 60)
    assert 7.8 < scores.max() < 2 * 7.5  # no gap sets it apart
    flags = scores > tail_threshold(scores)
    assert flags[:60].all()
    assert flags[60:].mean() < 0.005


def test_the_test_of_a_tail_keeps_its_level_on_generalised_pareto_samples():
    random = np.random.RandomState(0)
    found = [_tails.smoothness(np.sort(random.pareto(3, 2000))) for _ in range(500)]
    assert np.mean(np.array(found) < 1) <= 0.025  # it is set to 1%


@pytest.mark.parametrize("n", range(1, 8))
def test_a_few_equal_or_nearly_equal_scores_are_not_flagged(n):
    scores = np.r_[np.full(n, 0.3), 0.1 + 0.2]
    assert not np.any(scores > tail_threshold(scores))


def test_a_lone_gross_value_among_nine_rows_is_flagged():
    X = noise(9, 2)
    X[4, 1] = 100
    assert np.flatnonzero(FromMedian().fit(X).is_anomaly(X)).tolist() == [4]


@pytest.mark.parametrize("distance", [8, 100])
@pytest.mark.parametrize(
    ("size", "is_flagged"), [(20, True), (90, True), (120, False), (360, False)]
)
def test_a_far_cluster_is_a_segment_if_it_holds_over_a_twentieth(size, is_flagged, distance):
    X = noise(2000, 4)
    X[:size] += distance
    X[-1, 0] = -1e4
    flags = FromMedian().fit(X).is_anomaly(X)
    assert flags[:size].mean() == pytest.approx(float(is_flagged), abs=0.02)
    assert flags[size:-1].mean() < 0.005
    assert flags[-1]


def test_many_gross_faults_that_are_not_alike_are_all_flagged():
    X = noise(2000, 6)
    X[np.arange(300), np.arange(300) % 6] = np.linspace(100, 200, 300)
    assert FromMedian().fit(X).is_anomaly(X).tolist() == [True] * 300 + [False] * 1700


@pytest.mark.parametrize("shape", [(30, 6), (100, 30), (50, 200), (600, 150)])
def test_after_few_rows_ordinary_later_rows_pass_and_gross_ones_do_not(shape):
    shares, without = [], []
    for seed in range(5):
        X, later = noise(*shape, seed), noise(300, shape[1], seed + 10)
        detector, hasty = Plain().fit(X), Plain()
        hasty.max_refits = 0
        np.testing.assert_array_equal(detector.train_scores_, hasty.fit(X).train_scores_)
        shares.append(detector.is_anomaly(later).mean())
        without.append(hasty.is_anomaly(later).mean())
        later[:, 0] = 100
        assert detector.is_anomaly(later).all()
    assert np.mean(shares) <= 0.02
    assert np.mean(shares) < np.mean(without)


def test_a_training_row_that_stands_out_stays_flagged_though_its_score_is_capped():
    X = noise(60, 8)
    X[7, 0] = 1000
    assert np.flatnonzero(Plain().fit(X).is_anomaly(X)).tolist() == [7]


def test_a_detector_that_needs_every_row_keeps_its_own_threshold():
    class NeedsTwenty(FromMedian):
        def _fit(self, X):
            if len(X) < 20:
                raise ValueError("too few rows")
            super()._fit(X)

    detector = NeedsTwenty().fit(noise(20, 2))
    assert detector.threshold_ == tail_threshold(detector.train_scores_)


def test_the_fewer_rows_were_hidden_the_wider_is_the_fence_round_them():
    fences = [FromMedian()._held_out_threshold(np.linspace(0, 1, n)) for n in (11, 101, 10_001)]
    assert fences[0] > fences[1] > fences[2] == pytest.approx(0.5 + 3 * 0.4, rel=0.01)
