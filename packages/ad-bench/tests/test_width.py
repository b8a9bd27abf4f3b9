"""The width study's limits and its list of losses."""

import subprocess
import sys

import numpy as np
import pytest

from ad_bench import time_process
from ad_bench.studies import width
from ad_bench.studies._peers import PEERS
from ad_bench.studies.width.cases import Case
from ad_bench.studies.width.estimators import FEATURES
from ad_core import list_detectors

# A child process imports the module of its steps, so that has to be a script.
STEPS = """
import time
from ad_bench import within_limits

def steps():
    yield {}
    yield {"seconds": 7}
    time.sleep(600)

if __name__ == "__main__":
    print(within_limits(steps, {"quick": 60, "slow": 0.1, "never": 60}))
"""


def test_a_slow_step_is_stopped_and_the_earlier_ones_are_kept(tmp_path):
    (tmp_path / "steps.py").write_text(STEPS)
    output = subprocess.check_output([sys.executable, tmp_path / "steps.py"], text=True)
    stopped = {"seconds": 0.1, "peak_mb": None, "stopped": True}
    assert output.strip() == str({"quick": {"seconds": 7}, "slow": stopped})


def test_a_process_that_is_slow_or_fails_does_not_pass_for_a_quick_one():
    assert time_process([sys.executable, "-c", "import time; time.sleep(600)"], 0.1)["stopped"]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        time_process([sys.executable, "-c", "1 / 0"])


def test_every_detector_but_the_bridges_and_networks_has_a_peer():
    ours = [s.name for s in list_detectors() if s.distribution not in ("ad-pyod", "ad-rwml")]
    assert sorted(PEERS) == ours


def test_the_table_has_few_repeats_and_new_rows_are_new():
    data = Case("adoa", 500, 5).data()
    assert len(np.unique(np.vstack([data.X, data.many]), axis=0)) == 990
    assert data.known.sum() == 20


def test_every_loss_is_listed_against_the_fastest_peer():
    def times(seconds):
        return {name: {"seconds": seconds, "peak_mb": 1} for name in FEATURES}

    results = {
        job.key: {"ours": {**times(1), "explain": {"seconds": 1}}, "peers": {"a": times(3)}}
        for job in width.jobs(None)
    }
    assert width.render(results, None).endswith("### Every loss\n\nNone.")
    results["estimator/lof/500x1000"]["peers"]["b"] = {"fit": {"seconds": 0.5, "stopped": True}}
    results["estimator/pca/500x5"]["ours"]["load"]["seconds"] = 4e-5
    results["estimator/pca/500x5"]["peers"]["a"]["load"]["seconds"] = 1e-5
    losses = width.render(results, None).split("### Every loss")[1]
    assert "- estimator, `lof`: fit > 0.50x on 500 x 1,000\n" in losses
    assert "- estimator, load: `pca` 0.25x" in losses
    assert losses.count("`") == 4
