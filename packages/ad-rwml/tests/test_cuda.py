"""What only a GPU can show. Without one, conftest.py leaves this file out and says so."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from ad_rwml import RW, RW1, AutoCEGAR, DeepAnT
from ad_rwml._engine import graphs

QUICK = {"window": 12, "epochs": 4, "batch_size": 64, "device": "cuda", "random_state": 0}


@pytest.fixture
def scores(cycles):
    """Return the scores of a training series whose last batch is ragged, then of a new one."""

    def run(detector=RW1, **options):
        fitted = detector(**{**QUICK, **options}).fit(cycles(1003))
        return np.r_[fitted.train_scores_, fitted.anomaly_score(cycles(100, seed=1))]

    return run


def test_replaying_a_graph_equals_running_each_step(monkeypatch, scores, variant):
    replay = torch.cuda.CUDAGraph.replay
    with mock.patch.object(
        torch.cuda.CUDAGraph, "replay", autospec=True, side_effect=replay
    ) as spy:
        replayed = scores(variant)
    assert spy.call_count >= 4 * 13 - 1
    monkeypatch.setattr(graphs, "_CAN_CAPTURE", False)
    assert np.array_equal(scores(variant), replayed)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_no_step_waits_for_the_gpu(monkeypatch, scores, variant):
    run = graphs.Repeater.run

    def watched(self, *arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            run(self, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(graphs.Repeater, "run", watched)
    monkeypatch.setattr(graphs, "_CAN_CAPTURE", False)  # a capture waits, once, by design
    scores(variant)
    scores(AutoCEGAR, gate=lambda residual, steps: steps > 50)
    with pytest.raises(RuntimeError, match="synchronizing CUDA operation"):
        scores(AutoCEGAR, gate=lambda residual, steps: steps > steps.max().item())


def test_tf32_moves_scores_less_than_a_seed_does(scores, variant):
    exact, other_seed = scores(variant), scores(variant, random_state=1)
    torch.set_float32_matmul_precision("high")
    try:
        assert spearmanr(scores(variant), exact)[0] > spearmanr(other_seed, exact)[0]
    finally:
        torch.set_float32_matmul_precision("highest")


def test_torchs_other_switches_leave_scores_alone(scores, variant):
    plain = scores(variant)
    with torch.autocast("cuda"), torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        assert np.array_equal(scores(variant), plain)
    torch.use_deterministic_algorithms(True)
    try:
        assert np.array_equal(scores(variant), plain)
    finally:
        torch.use_deterministic_algorithms(False)


def test_fits_on_threads_equal_a_lone_one_while_other_work_uses_the_gpu(scores):
    alone, done = scores(AutoCEGAR), threading.Event()

    def other_work():
        while not done.is_set():
            assert torch.ones(1000, device="cuda").sum().item() == 1000

    with ThreadPoolExecutor(5) as pool:
        other = pool.submit(other_work)
        try:
            together = list(pool.map(scores, [AutoCEGAR] * 24))
        finally:
            done.set()
        other.result()
    assert all(np.array_equal(each, alone) for each in together)


def test_fits_leave_no_memory_behind(scores):
    torch._C._cuda_clearCublasWorkspaces()  # or earlier tests would hide the growth
    scores()
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    for _ in range(20):
        scores()
    assert torch.cuda.memory_allocated() <= allocated
    assert torch.cuda.memory_reserved() <= reserved + 2**23


def test_a_user_can_capture_a_graph_while_an_error_keeps_ours_alive(scores):
    with pytest.raises(ValueError, match="diverged") as kept:
        scores(learning_rate=1e3)
    values, graph = torch.zeros(9, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.uniform_(1, 2)
    graph.replay()
    assert values.min() >= 1
    del kept


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_scores_on_the_cpu(cycles):
    fitted, new = DeepAnT(**QUICK).fit(cycles()), cycles(seed=1)
    expected = fitted.anomaly_score(new)
    child = os.fork()
    if not child:
        agrees = False
        try:
            agrees = np.allclose(fitted.anomaly_score(new), expected, atol=1e-5)
        finally:
            os._exit(not agrees)
    assert os.waitpid(child, 0)[1] == 0


SCORE_WITHOUT_A_GPU = """
import pickle, sys, torch, ad_core
assert not torch.cuda.is_available()
new, saved = pickle.load(sys.stdin.buffer)
scores = [[d.anomaly_score(new) for d in (one, ad_core.restore(state))] for one, state in saved]
pickle.dump(scores, sys.stdout.buffer)
"""


def test_a_pickle_and_a_state_score_in_a_process_that_sees_no_gpu(cycles):
    fitted = [detector(**QUICK).fit(cycles()) for detector in (DeepAnT, RW, RW1, AutoCEGAR)]
    new = cycles(seed=1)
    printed = subprocess.check_output(
        [sys.executable, "-c", SCORE_WITHOUT_A_GPU],
        input=pickle.dumps((new, [(one, one.export_state()) for one in fitted])),
        env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
    )
    for one, (unpickled, restored) in zip(fitted, pickle.loads(printed)):
        assert np.array_equal(unpickled, restored)
        assert np.corrcoef(restored, one.anomaly_score(new))[0, 1] > 0.99
