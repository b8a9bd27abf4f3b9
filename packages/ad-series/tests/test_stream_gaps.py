import numpy as np
import pytest
from numpy.testing import assert_allclose

from ad_series import AutoSeries


@pytest.fixture(scope="module")
def gappy():
    time = np.arange(3000)
    X = np.c_[np.sin(time * np.pi / 24), np.cos(time * np.pi / 12)]
    X += np.random.RandomState(0).normal(0, 0.05, X.shape)
    detector = AutoSeries(causal=True, training="clean").fit(X[:1500])
    X[:3, 0] = X[1700] = X[1800:1830] = X[2000:2010, 1] = X[2005:2020, 0] = np.nan
    X[2500] = np.nan, 9
    return detector, X


def test_gaps_raise_no_flags_and_hide_none(gappy):
    detector, X = gappy
    scores = detector.stream().score(X)
    assert not scores[:3].any()
    assert not scores[1800:1830].any()
    assert 1500 + np.flatnonzero(scores[1500:] > detector.threshold_)[0] == 2500


def test_chunks_may_end_inside_gaps(gappy):
    detector, X = gappy
    stream, given = detector.stream(), X.copy()
    chunks = np.split(X, [1, 2, 5, 1700, 1701, 1801, 1802, 1830, 2007, 2015])
    scores = np.concatenate([stream.score(chunk) for chunk in chunks])
    assert_allclose(scores, detector.stream().score(X), rtol=1e-6, atol=1e-9)
    assert_allclose(X, given)
