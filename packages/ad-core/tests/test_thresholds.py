import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_core.thresholds import auto_threshold, share_threshold


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-5, 30), min_size=1, max_size=60), st.floats(0.001, 0.5))
def test_a_share_flags_as_many_as_ties_allow(values, share):
    scores = np.array(values, dtype=float)
    flagged = np.sum(scores > share_threshold(scores, share))
    wanted = math.ceil(round(share * len(scores), 9))
    possible = sorted({int(np.sum(scores > value)) for value in values})
    fitting = [count for count in possible if 0 < count <= wanted]
    assert flagged == (max(fitting) if fitting else possible[min(1, len(possible) - 1)])


def test_the_count_is_not_raised_by_rounding():
    scores = np.arange(100.0)
    assert np.sum(scores > share_threshold(scores, 0.07)) == 7  # 0.07 * 100 exceeds 7


def test_no_threshold_splits_scores_that_differ_by_rounding():
    scores = np.r_[np.full(95, 0.3), np.full(5, 0.1 + 0.2)]
    assert not np.any(scores > auto_threshold(scores))
    assert not np.any(scores > share_threshold(scores, 0.05))


@pytest.mark.parametrize(
    "distribution", ["standard_normal", "standard_exponential", "random_sample"]
)
@pytest.mark.parametrize("n", [1000, 100_000])
def test_auto_flags_next_to_nothing_in_a_clean_sample(distribution, n):
    scores = getattr(np.random.RandomState(0), distribution)(n)
    assert np.mean(scores > auto_threshold(scores)) < 0.01


@pytest.mark.parametrize("count", [1, 50, 190])
def test_auto_flags_a_distant_group_of_any_size(count):
    scores = np.random.RandomState(0).standard_normal(1000)
    scores[:count] += 20
    flags = scores > auto_threshold(scores)
    assert flags[:count].all()
    assert flags[count:].sum() <= 2
