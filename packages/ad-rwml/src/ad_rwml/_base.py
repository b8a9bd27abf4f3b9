"""What the four detectors share: their parameters, their scaling and their stored network."""

from __future__ import annotations

import math
from typing import ContextManager, Mapping

import numpy as np
import torch
from sklearn.utils import check_random_state

from ad_core import SeriesDetector, SeriesTooShortError, numerics, params
from ad_core.parallel import thread_count

from ._engine import devices
from ._engine.architecture import Architecture

# Standardised values are cut off here, so that their squares still add up in single precision.
_LARGEST_STANDARD_VALUE = 1e12
# Forecasting zero gives a loss near 1 on standardised data.
_DIVERGED_LOSS = 1e6
# With fewer channels than this for each thread, a step's products are too small to share.
_CHANNELS_PER_THREAD = 100


class NetworkDetector(SeriesDetector):
    is_network = True
    waived_checks: Mapping[str, str] = {
        "twin_columns": "Each channel's error is measured against that channel's own spread, so "
        "a value within its range stands out only as far as the network forecasts it well."
    }

    window: int
    horizon: int
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
    device: str
    random_state: int | np.random.RandomState | None

    def _check_parameters(self) -> None:
        for name in ("window", "horizon", "epochs", "batch_size"):
            params.check_integer(name, getattr(self, name))
        params.check_number("learning_rate", self.learning_rate, above=0)
        params.check_number("dropout", self.dropout, at_least=0, below=1)
        devices.check_name(self.device)

    def _fit(self, X: np.ndarray) -> np.ndarray | None:
        # Not among the parameter checks, which also run when a state is loaded without a GPU.
        obstacle = devices.obstacle(self.device)
        if obstacle:
            raise ValueError(f"device is {self.device!r}, but {obstacle}: use 'auto'.")
        self._check_length(X, self._fewest_training_steps)
        self.mean_, self.scale_ = numerics.mean_and_scale(X)
        random = check_random_state(self.random_state)
        with self._running(len(X) * int(self.epochs)) as device:
            weights = torch.from_numpy(self._architecture.initial_weights(random)).to(device)
            scores = self._train(X, weights, random)
            self.weights_ = self._architecture.to_arrays(weights)
        return scores

    def _train(
        self, X: np.ndarray, weights: torch.Tensor, random: np.random.RandomState
    ) -> np.ndarray | None:
        """Change `weights` in place, and return the training scores if they come free."""
        raise NotImplementedError

    def _score(self, X: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self._explain(X).sum(axis=1)
        return scores

    def _prepare(self) -> None:
        self._stored_weights(torch.device("cpu"))  # refuses a damaged state as it is loaded

    @property
    def _architecture(self) -> Architecture:
        return Architecture(self.n_features_in_, int(self.window), int(self.horizon))

    @property
    def _fewest_training_steps(self) -> int:
        return self._architecture.extent

    def _stored_weights(self, device: torch.device) -> torch.Tensor:
        return self._architecture.from_arrays(self.weights_).to(device)

    def _running(self, windows: int) -> ContextManager[torch.device]:
        device = devices.choose(self.device, windows, self.n_features_in_)
        useful = max(1, self.n_features_in_ // _CHANNELS_PER_THREAD)
        return devices.running_on(device, min(thread_count(self.n_jobs), useful))

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        Z = numerics.standardise(X, self.mean_, self.scale_)
        return Z.clip(-_LARGEST_STANDARD_VALUE, _LARGEST_STANDARD_VALUE, out=Z).astype(np.float32)

    def _check_length(self, X: np.ndarray, needed: int) -> None:
        if len(X) < needed:
            raise SeriesTooShortError(
                f"The series is too short: it has {len(X)} sample(s), and {type(self).__name__} "
                f"needs {needed} for window={self.window} and horizon={self.horizon}. "
                "Give it more steps, or fit with a smaller window."
            )

    def _check_loss(self, loss: float, epoch: int, training: bool = True) -> None:
        # New data may lie any distance from the training data, so there a large loss is no fault.
        if not loss < (_DIVERGED_LOSS if training else math.inf):
            raise ValueError(
                f"The loss diverged: it is {loss:.3g} in epoch {epoch + 1}. "
                + self._divergence_advice
            )

    @property
    def _divergence_advice(self) -> str:
        return f"Lower learning_rate (now {self.learning_rate:g})."
