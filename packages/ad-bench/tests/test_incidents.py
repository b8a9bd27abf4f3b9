import numpy as np
import pytest

from ad_bench.incidents import count_incidents, incident_f1, nab_points, nab_score

Y = np.isin(np.arange(1000), [*range(20, 30), *range(200, 210), *range(213, 220), *range(600, 700)])


def test_incidents_are_found_once_and_the_warm_up_is_left_out():
    counts = count_incidents(Y, np.array([5, 25, 199, 215, 400, 705]), warm=100)
    assert counts == [1, 2, 2]
    assert incident_f1([counts]) == pytest.approx(2 / 5)


def test_nab_runs_from_silence_to_perfection():
    def score(*alerts):
        return nab_score([nab_points(Y, np.array(alerts, int), 0)])

    assert score() == 0
    assert score(20, 200, 213, 600, 650) == pytest.approx(100)
    assert score(20, 200, 213, 600, 500) == pytest.approx(100 - 100 * 0.11 / 8)
    halfway = (2 / (1 + np.exp(-2.5)) - 1) / (2 / (1 + np.exp(-5)) - 1)
    assert score(650) == pytest.approx(100 * (1 + halfway) / 8)
