"""Score a series as it arrives."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ._limits import SPANS

# A gap is filled from the earlier stretch that is most like this many steps before it.
_FLANK = SPANS[2]


class Stream:
    """Scores successive chunks, of any sizes, as one series. Get one from ``detector.stream()``.

    It keeps only the last ``detector.context[0]`` steps, and scores them again with each chunk.

    NaN is a missing reading, and a step with no reading at all scores 0. A flat line in its place
    would make the next readings look odd, so the channel goes on as it did when it was last in a
    like state. Scores begin at the first step that has every reading.
    """

    def __init__(
        self, check: Callable[[Any], np.ndarray], score: Callable[[Any], np.ndarray], back: int
    ) -> None:
        self._check, self._score, self._back = check, score, back
        self._past: np.ndarray | None = None
        # By channel, for the gaps at the latest step: from how far back they are filled.
        self._lags: dict[int, int] = {}

    def score(self, chunk: Any) -> np.ndarray:
        """One score for each step of ``chunk``. A chunk that is refused is not remembered."""
        new, missing = self._check_with_gaps(chunk)
        scores, is_whole = np.zeros(len(new)), np.asarray(~missing.any(axis=1))
        if self._past is None and not is_whole.any():
            return scores
        first = int(is_whole.argmax()) if self._past is None else 0
        steps = np.concatenate([new[:0] if self._past is None else self._past, new[first:]])
        start, lags, latest = len(steps) - len(new), self._lags, -1
        for row in (first + np.flatnonzero(~is_whole[first:])).tolist():
            at, ongoing = start + row, lags if row == latest + 1 else {}
            past = steps[max(at - self._back, 0) : at]
            gaps = np.flatnonzero(missing[row]).tolist()
            lags = {channel: ongoing.get(channel) or _lag(past[:, channel]) for channel in gaps}
            for channel, lag in lags.items():
                steps[at, channel] = past[-lag, channel]
            latest = row
        scores[first:] = self._score(steps)[start + first :]
        scores[missing.all(axis=1)] = 0
        self._past, self._lags = steps[-self._back :].copy(), {} if is_whole[-1] else lags
        return scores

    def _check_with_gaps(self, chunk: Any) -> tuple[np.ndarray, np.ndarray]:
        """The chunk as floats, with 0 for NaN, and where those were."""
        try:
            values = np.asanyarray(chunk, dtype=np.float64)
        except (TypeError, ValueError):  # the check says what is wrong
            values = np.zeros(0)
        missing = np.isnan(values)
        if missing.any():
            chunk = _like(chunk, np.where(missing, 0, values))
        new = self._check(chunk).astype(np.float64)
        return new, missing.reshape(new.shape) if missing.any() else np.zeros(new.shape, bool)


def _like(chunk: Any, values: np.ndarray) -> Any:
    """A frame stays one, so that its columns' names are checked."""
    if not hasattr(chunk, "columns"):
        return values
    return type(chunk)(dict(zip(chunk.columns, values.T)))


def _lag(past: np.ndarray) -> int:
    """How far back the steps were most like the last ones; 1 if there are too few to tell."""
    lags = np.arange(_FLANK, len(past) - _FLANK + 1)
    if not len(lags):
        return 1
    flank = np.arange(len(past) - _FLANK, len(past))
    return int(lags[np.square(past[flank - lags[:, None]] - past[flank]).sum(axis=1).argmin()])
