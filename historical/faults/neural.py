"""The faults of DeepAnT, RW, RW-1 and AutoCEGAR."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Tuple

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from historical import autocegar, deepant, rw1

from .data import Data
from .mending import change, mended

Edits = Tuple[Tuple[str, str], ...]

TRANSPOSE = ("inputs.reshape(len(starts), -1, window)", "inputs.transpose(1, 2)")
TRAINING_STATISTICS = (
    ('torch.device = "cpu") -> Tensor:', 'torch.device = "cpu", by=None) -> Tensor:'),
    ("spread = X.std(axis=0)", "by = X if by is None else by\n    spread = by.std(axis=0)"),
    ("X - X.mean(axis=0)", "X - by.mean(axis=0)"),
    ("standardise(X[split:], device)", "standardise(X[split:], device, X[:split])"),
    ("    return network\n", "    network.by = X[:split]\n    return network\n"),
    ("network.output.weight.device)", "network.output.weight.device, network.by)"),
)
SPREAD_FLOOR = ("1e-8, spread)", "1e-3 * min(spread[spread > 0], default=1.0), spread)")
OUTPUT_PER_STEP = (
    ("nn.Linear(40, channels)", "nn.Linear(40, horizon * channels)"),
    (".unsqueeze(1).expand(-1, self.horizon, -1)", ".view(len(x), self.horizon, -1)"),
)
SHARE_BELOW = ("centres[np.searchsorted(cumulative, centres[i])]", "cumulative[i]")
MODE_ON_EACH_SIDE = (
    "smooth[i] <= smooth[i + 1]",
    "smooth[i] <= smooth[i + 1] and smooth[:i].max() > smooth[i] < smooth[i:].max()",
)


def _waves(steps: int) -> np.ndarray:
    noise = 0.05 * np.random.default_rng(0).standard_normal((steps, 2))
    return np.sin(np.arange(steps)[:, None] / [3, 5]) + noise


def _fit_and_score(form: Any, data: Data, X: np.ndarray, n_train: int, **settings: int) -> Any:
    return form.score(form.fit(X[:n_train], epochs=50 // data.shrink, **settings), X)


@lru_cache(maxsize=4)
def _precisions(data: Data, edits: Edits) -> list[float]:
    form = mended(deepant, *edits)
    return [
        average_precision_score(y, _fit_and_score(form, data, X, n_train))
        for X, y, n_train in data.series
    ]


def _on_real_series(data: Data, before: Edits, after: Edits) -> str:
    pairs = list(zip(_precisions(data, before), _precisions(data, after)))
    return f"AP {change(pairs)} on {len(pairs)} series"


def _forecast_error(data: Data, *edits: tuple[str, str], **settings: int) -> str:
    X = _waves(2000)
    before, after = (
        _fit_and_score(form, data, X, len(X), **settings).mean()
        for form in (deepant, mended(deepant, *edits))
    )
    return f"mean squared error on two sine waves {before:.2f} → {after:.2f}"


def reshaped(data: Data) -> str:
    real = _on_real_series(data, (), (TRANSPOSE,))
    return f"{real}; {_forecast_error(data, TRANSPOSE)}"


def own_statistics(data: Data) -> str:
    forms, X = (deepant, mended(deepant, *TRAINING_STATISTICS)), _waves(600)
    rises = []
    for form in forms:
        network = form.fit(X, epochs=50 // data.shrink)
        rises.append(form.score(network, X + 10).mean() / form.score(network, X).mean())
    return (
        f"{_on_real_series(data, (), TRAINING_STATISTICS)}; adding 10 to two unit sine waves "
        f"multiplies their mean score by {rises[0]:.2f} → {rises[1]:,.0f}"
    )


def constant_channel(data: Data) -> str:
    return _on_real_series(data, TRAINING_STATISTICS, (*TRAINING_STATISTICS, SPREAD_FLOOR))


def constant_channel_size(data: Data) -> str:
    X = np.c_[_waves(600), np.arange(600) == 500]
    before, after = (
        form.score(form.fit(X[:400], epochs=1), X)[500]
        for form in (mended(deepant, *TRAINING_STATISTICS, *more) for more in ([], [SPREAD_FLOOR]))
    )
    return f"a step of 1 in such a channel scores {before:.0e} → {after:.0e}"


def repeated_forecast(data: Data) -> str:
    return f"at a horizon of 10, {_forecast_error(data, *OUTPUT_PER_STEP, horizon=10)}"


def _rw1_scores(data: Data, **settings: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scores of one noisy wave with spikes of both signs, where those are, and the wave."""
    X, spikes = _waves(300)[:, :1], np.arange(70, 300, 30)
    X[spikes, 0] += np.resize([4, -4], len(spikes))
    scores = rw1.score(X, epochs=200 // data.shrink, **settings)
    return scores, np.isin(np.arange(len(X)), spikes), deepant.standardise(X).numpy()[:, 0]


def relu_gradient(data: Data) -> str:
    frozen, precision = [], []
    for activation in ("relu", "linear"):
        scores, spikes, wave = _rw1_scores(data, activation=activation)
        frozen.append(np.mean(scores == np.abs(wave)))
        precision.append(average_precision_score(spikes, scores))
    return (
        f"{frozen[0]:.0%} → {frozen[1]:.0%} of the corrections never move; "
        f"AP {precision[0]:.2f} → {precision[1]:.2f}"
    )


def heavy_penalty(data: Data) -> str:
    runs = [_rw1_scores(data, l1_weight=weight)[:2] for weight in (1, 0.001)]
    size = [scores[spikes].mean() for scores, spikes in runs]
    precision = [average_precision_score(spikes, scores) for scores, spikes in runs]
    return (
        f"the mean correction at a spike is {size[0]:.2f} → {size[1]:.2f}; "
        f"AP {precision[0]:.2f} → {precision[1]:.2f}"
    )


def batch_confidence(data: Data) -> str:
    loss = autocegar.GatedLoss()
    loss.gate(torch.linspace(0.01, 2, 256)[:, None])
    count = len(loss.seen[0][1].unique())
    return f"256 windows with errors from 0.01 to 2 get {count} distinct confidence"


def _confidences(low_share: float) -> np.ndarray:
    modes = np.where(np.arange(5000) < 5000 * low_share, 0.15, 0.85)
    return np.random.default_rng(0).normal(modes, 0.04)


def tau_target(data: Data) -> str:
    before, after = (
        ", ".join(f"{form.quantile_target(_confidences(s)):.2f}" for s in (0.2, 0.4, 0.7))
        for form in (autocegar, mended(autocegar, SHARE_BELOW))
    )
    return f"with 20%, 40% and 70% of confidences in the lower mode, it aims at {before} → {after}"


def empty_bins(data: Data) -> str:
    random = np.random.default_rng(0)
    single_modes = [random.normal(centre, 0.03, 5000) for centre in np.linspace(0.1, 0.9, 17)]
    before, after = (
        sum(form.quantile_target(confidences) is not None for confidences in single_modes)
        for form in (autocegar, mended(autocegar, MODE_ON_EACH_SIDE))
    )
    return f"of {len(single_modes)} histograms with one mode, {before} → {after} have a valley"


def lambda_range(data: Data) -> str:
    random, ends = np.random.default_rng(0), []
    for mean in np.linspace(0.02, 0.98, 49):
        loss, gates = autocegar.GatedLoss(), random.beta(2 * mean, 2 * (1 - mean), 1000)
        for _ in range(200):
            loss.update_lambda(gates)
        ends.append(round(loss.lam, 2))
    values = " or ".join(f"{end:.2f} ({ends.count(end)})" for end in sorted(set(ends)))
    return f"for {len(ends)} spreads of gates, with means from 0.02 to 0.98, λ ends at {values}"


MEASURES = {
    "deepant-reshape": reshaped,
    "deepant-statistics": own_statistics,
    "deepant-constant": constant_channel,
    "deepant-constant-size": constant_channel_size,
    "deepant-horizon": repeated_forecast,
    "rw1-relu": relu_gradient,
    "rw1-penalty": heavy_penalty,
    "cegar-confidence": batch_confidence,
    "cegar-tau-target": tau_target,
    "cegar-empty-bins": empty_bins,
    "cegar-lambda": lambda_range,
}
