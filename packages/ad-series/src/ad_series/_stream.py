"""Score a series as it arrives."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np


class Stream:
    """Scores successive chunks, of any sizes, as one series. Get one from ``detector.stream()``.

    It keeps only the last ``detector.context[0]`` steps, and scores them again with each chunk.
    """

    def __init__(
        self, check: Callable[[Any], np.ndarray], score: Callable[[Any], np.ndarray], back: int
    ) -> None:
        self._check, self._score, self._back = check, score, back
        self._past: np.ndarray | None = None

    def score(self, chunk: Any) -> np.ndarray:
        """One score for each step of ``chunk``. A chunk that is refused is not remembered."""
        new = self._check(chunk)
        steps = new if self._past is None else np.concatenate([self._past, new])
        scores = self._score(steps)[-len(new) :]
        self._past = steps[-self._back :].copy()
        return scores
