"""What the three detectors share. They differ only in which views they blend."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Sequence

import numpy as np

from ad_core import SeriesDetector, StateError, params
from ad_core.numerics import MAX_COVARIANCE_COLUMNS, spread_sample
from ad_core.parallel import map_threads, row_blocks, single_threaded_blas

from ._blend import Blend
from ._channels import Channels
from ._cycles import Cycles
from ._forecast import Forecaster
from ._limits import OFTEN, SPANS
from ._relations import Relations
from ._stream import Stream
from ._views import Job, View, run_jobs
from ._windows import References

_CALIBRATION_STEPS = 1024
# A longer series is learned from evenly spread stretches, which bounds the time and memory.
_MOST_TRAINING_STEPS, _MOST_TRAINING_CELLS = 2**18, 2**22
_BLOCK_STEPS, BLOCK_CELLS = 2**16, 2**20
# With more, the relations take so long that they go first, on all of BLAS's threads.
_MOST_CHANNELS_SIDE_BY_SIDE = 1024


class BlendedDetector(SeriesDetector):
    # It cuts a series into blocks itself, sized by the number of channels, and converts each.
    max_block_rows = None  # type: ignore[assignment]
    accepts_any_array = True

    training: str
    causal: bool

    def _own_lags(self) -> int | None:
        """How many recent steps the forecast uses; None for no forecast."""
        return None

    def _own_widths(self, n_steps: int) -> Sequence[int]:
        """The widths of the windows to compare."""
        return ()

    @property
    def context(self) -> tuple[int, int]:
        """It follows from the cycles and widths that were found, so it needs a fit."""
        if not hasattr(self, "blend_"):
            self._check_fitted()
        return self._view_reach, 0 if self.causal else self._view_reach

    @property
    def _blend_reach(self) -> int:
        return self._blend.reach

    def stream(self) -> Stream:
        """Start scoring a series chunk by chunk, with the same result as all at once."""
        self._check_fitted()
        if not self.causal:
            raise ValueError("A stream has no later steps to look at: fit with causal=True.")
        return Stream(self._check_new_rows, self.anomaly_score, self.context[0])

    def view_scores(self, X: Any) -> dict[str, np.ndarray]:
        """Each view's evidence at each step, by name, and the steps' own ``"surprise"``."""
        return self._view_scores(self._check_new_rows(X))

    def _view_scores(self, series: np.ndarray) -> dict[str, np.ndarray]:
        names = [view.name for view in self._views(series[:1]) if view.width > 1]

        def stack(views: list[View]) -> np.ndarray:
            return np.vstack([self._blend.evidence(views), self._blend.surprises(views).max(0)]).T

        table = self._by_block(series, stack, np.empty((len(series), len(names) + 1)), "scoring")
        return dict(zip([*names, "surprise"], table.T))

    def _check_parameters(self) -> None:
        params.check_choice("training", self.training, ("mixed", "clean"))
        params.check_flag("causal", self.causal)

    def _fit(self, X: np.ndarray) -> np.ndarray | None:
        if X.shape[1] > MAX_COVARIANCE_COLUMNS:
            raise ValueError(
                f"X has {X.shape[1]:,} channels, and the limit is {MAX_COVARIANCE_COLUMNS:,}. "
                "Rows must be time steps, and columns channels."
            )
        # The regressions are small and many, so threads of their own only slow them down.
        with single_threaded_blas():
            return self._learn(X, self.training == "mixed", bool(self.causal))

    def _learn(self, X: np.ndarray, mixed: bool, causal: bool) -> np.ndarray | None:
        self._learn_views(X, mixed, causal)
        return None

    def _most_references(self, n_steps: int) -> int:
        return n_steps

    def _more_views(self, Z: np.ndarray, channels: Channels) -> list[View]:
        """Learn whatever else a subclass looks at."""
        return []

    def _learn_views(
        self, X: np.ndarray, mixed: bool, causal: bool
    ) -> tuple[list[View], list[View]]:
        """It returns the views of the parts and of the windows, at the calibrating steps."""
        channels, lags, widths = (
            Channels.learn(X, self.n_jobs),
            self._own_lags(),
            self._own_widths(len(X)),
        )
        margin = (
            channels.reach + 2 * int(channels.periods.max()) + max([SPANS[-1], lags or 0, *widths])
        )
        sample, steps = _training_sample(X, margin)
        Z, at = channels.prepare(sample, causal), spread_sample(steps, _CALIBRATION_STEPS)

        self.channels_, self.forecaster_, self.references_ = channels._asdict(), None, None

        def calibrating(views: list[View]) -> list[View]:
            return (
                views if len(at) == len(X) else [View(*own[:2], own.values[:, at]) for own in views]
            )

        def learn_relations() -> list[View]:
            relations = Relations.learn(Z, steps, channels, mixed)
            self.relations_ = relations._asdict()
            return calibrating(relations.views(Z, causal))

        def learn_forecast(order: int) -> list[View]:
            forecaster = Forecaster.learn(Z, steps, channels, order, mixed)
            self.forecaster_, cycles = forecaster._asdict(), Cycles(channels.periods[:, 1])
            return calibrating(forecaster.views(Z, causal) + cycles.views(Z, causal))

        jobs: list[Job] = [learn_relations]
        held_out: list[View] = []
        if lags:
            jobs.append(partial(learn_forecast, lags))
        if widths:
            references, held_out, lessons = References.lessons(
                Z, at, channels, widths, mixed, causal, self.n_jobs, self._most_references(len(X))
            )
            self.references_ = references._asdict()
            jobs += lessons
        views = calibrating(self._more_views(Z, channels))
        views += run_jobs(jobs, Z.size, self.n_jobs, "learning")
        self.blend_ = Blend.learn(views + held_out, channels.weight, mixed, len(steps))._asdict()
        return views, held_out

    def _prepare(self) -> None:
        try:
            self._restore_parts()
            reaches = [part.reach for part in (*self._parts, self._references) if part is not None]
            self._view_reach = int(self._channels.reach + max(reaches) + self._blend_reach)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StateError(f"This state of {type(self).__name__} is damaged: {error}") from error

    def _restore_parts(self) -> None:
        self._channels, self._blend = Channels(**self.channels_), Blend(**self.blend_)
        self._parts: list[Any] = [Relations(**self.relations_)]
        if self.forecaster_ is not None:
            self._parts.append(Forecaster(**self.forecaster_).checked(self.n_features_in_))
            self._parts.append(Cycles(self._channels.periods[:, 1]))
        self._references = None
        if self.references_ is not None:
            self._references = References(**self.references_).checked(self.n_features_in_)

    def _auto_threshold(self, scores: np.ndarray) -> float:
        return 1.0

    def _views(self, X: np.ndarray, known: Sequence[View] = ()) -> list[View]:
        """The parts work side by side, and the windows' channels fill the threads that are free.

        The views of the parts are not worked out again if they are ``known``.
        """
        causal = bool(self.causal)
        Z = self._channels.prepare(X, causal)
        jobs: list[Job] = [partial(part.views, Z, causal) for part in self._parts if not known]
        views = list(known)
        windows: list[View] = []
        if jobs and len(Z) > _MOST_CHANNELS_SIDE_BY_SIDE:
            views = run_jobs([jobs.pop(0)], Z.size, 1)
        if self._references is not None:
            windows, searches = self._references.searches(Z, causal, self.n_jobs)
            jobs += searches
        return views + run_jobs(jobs, Z.size, self.n_jobs) + windows

    def _score(self, X: np.ndarray) -> np.ndarray:
        def score(views: list[View]) -> np.ndarray:
            return self._blend.score(views, bool(self.causal))

        return self._by_block(X, score, np.empty(len(X)), "scoring")

    def _explain(self, X: np.ndarray) -> np.ndarray:
        def explain(views: list[View]) -> np.ndarray:
            return self._blend.explain(views, bool(self.causal))

        return self._by_block(X, explain, np.empty(X.shape), "explaining")

    def _by_block(
        self,
        X: np.ndarray,
        compute: Callable[[list[View]], np.ndarray],
        out: np.ndarray,
        stage: str,
    ) -> np.ndarray:
        return self._by_steps(X.shape, lambda steps: compute(self._views(X[steps])), out, stage)

    def _block_steps(self, n_channels: int) -> int:
        return max(
            min(_BLOCK_STEPS, BLOCK_CELLS // n_channels),
            (4 if self.causal else 8) * self._view_reach,
        )

    def _by_steps(
        self,
        shape: tuple[int, ...],
        compute: Callable[[slice], np.ndarray],
        out: np.ndarray,
        stage: str,
    ) -> np.ndarray:
        """Fill ``out`` block by block. ``compute`` is given the steps of one, with its context."""
        size = self._block_steps(shape[1])
        # Blocks of very many channels take turns, to bound the memory; the channels use threads.
        n_jobs = self.n_jobs if size * shape[1] <= 4 * BLOCK_CELLS else 1
        reach = self._view_reach

        def fill(steps: slice) -> None:
            read = slice(max(0, steps.start - reach), steps.stop + (0 if self.causal else reach))
            out[steps] = compute(read)[steps.start - read.start : steps.stop - read.start]

        map_threads(fill, row_blocks(shape[0], size), n_jobs, stage)
        return out


def _training_sample(X: np.ndarray, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """The steps to learn from, joined, and those of them that lie ``margin`` from any seam."""
    budget = min(_MOST_TRAINING_STEPS, _MOST_TRAINING_CELLS // X.shape[1])
    length = 4 * margin
    count = max(OFTEN, budget // length)
    if len(X) <= count * length:
        return X, np.arange(len(X))
    starts = spread_sample(np.arange(len(X) // length), count) * length
    steps = np.arange(count)[:, None] * length + np.arange(margin, length - margin)
    return np.concatenate([X[start : start + length] for start in starts]), steps.ravel()
