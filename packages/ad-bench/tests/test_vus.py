import numpy as np
import pytest

from ad_bench.vus import vus_pr


# From TSB_AD.evaluation.basic_metrics.generate_curve(y, scores, window, "opt", 250)[-1].
@pytest.mark.parametrize(
    ("seed", "window", "expected"),
    [(0, 0, 0.2425387533131732), (1, 9, 0.2825679045370383), (2, 30, 0.3171072811075642)],
)
def test_it_equals_the_benchmarks_own_code(seed, window, expected):
    y = np.zeros(600, int)
    y[:4] = y[100:130] = y[138:140] = y[400] = y[590:598] = 1
    scores = (np.random.RandomState(seed).normal(size=600) + y).round(seed)  # with ties
    assert vus_pr(y, scores, window) == pytest.approx(expected, abs=1e-12)
