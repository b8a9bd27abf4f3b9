"""What ``AutoSeries`` adds to the blend of views: expected values, and flags that follow them."""

from __future__ import annotations

from typing import Any, Callable, Sequence, TypeVar

import numpy as np

from ad_core import params

from ._base import BLOCK_CELLS, BlendedDetector
from ._blend import Blend
from ._channels import Channels
from ._discords import Discords
from ._events import Event, find_events
from ._expectation import Band, Expectation, Faults, local_seconds
from ._limits import SPANS
from ._verdict import Verdict
from ._views import View

Self = TypeVar("Self", bound="JudgedDetector")


class JudgedDetector(BlendedDetector):
    """Without ``bands`` it has no ``expectation_``. Nor has a causal fit: bands look ahead."""

    state_version = 2

    bands: bool
    expectation_: Any
    discords_: Any
    verdict_: Any
    _training_times: Any = None

    def fit(self: Self, X: Any, y: Any = None, times: Any = None) -> Self:
        """Learn from the rows of ``X``, and from the calendar if their ``times`` are given."""
        self._training_times = times
        try:
            return super().fit(X, y)
        finally:
            del self._training_times

    def anomaly_score(self, X: Any, times: Any = None) -> np.ndarray:
        """One score per step; higher is more anomalous."""
        series = self._check_new_rows(X)
        return self._checked_scores(self._score(series, local_seconds(times, len(series))), series)

    def is_anomaly(self, X: Any, times: Any = None) -> np.ndarray:
        """Whether each step scores above ``threshold_``."""
        return self.anomaly_score(X, times) > self.threshold_

    def explain(self, X: Any, times: Any = None) -> np.ndarray:
        """(steps, channels): parts that are at least 0, and add up to each step's score."""
        series = self._check_new_rows(X)
        return self._explain(series, local_seconds(times, len(series)))

    def view_scores(self, X: Any, times: Any = None) -> dict[str, np.ndarray]:
        """Each view's evidence at each step, by name, and the steps' own ``"surprise"``."""
        series = self._check_new_rows(X)
        if self._expectation:
            seconds, steps = local_seconds(times, len(series)), slice(0, len(series))
            series = self._expectation.faults(series, seconds, steps).plain.T
        return self._view_scores(series)

    def band(self, X: Any, times: Any = None) -> Band:
        """Each reading's expected value and band. A fit without them learns them from ``X``."""
        series = self._check_new_rows(X)
        return (self._expectation or Expectation.learn(series, times)).band(series, times)

    def events(self, X: Any, times: Any = None) -> list[Event]:
        """The runs of flagged steps in time order, each with its kind and its reason."""
        names = getattr(self, "feature_names_in_", None)
        scores, parts = self.anomaly_score(X, times), self.explain(X, times)
        names = [f"channel {at}" for at in range(parts.shape[1])] if names is None else list(names)
        return find_events(self.band(X, times), scores, self.threshold_, parts, names)

    @property
    def context(self) -> tuple[int, int]:
        """It follows from the cycles and widths that were found, so it needs a fit."""
        back, ahead = super().context
        more = self._expectation.reach if self._expectation else 0
        return back + more, ahead + more

    @property
    def _blend_reach(self) -> int:
        return Verdict.reach(self._blend) if self._expectation else self._blend.reach

    @classmethod
    def _migrate_state(cls, state: dict[str, Any]) -> dict[str, Any]:
        added = dict.fromkeys(["expectation", "discords", "verdict"] if state["fit"] else [])
        return {
            **state,
            "params": {**state["params"], "bands": False},
            "fit": {**state["fit"], **added},
        }

    def _check_parameters(self) -> None:
        super()._check_parameters()
        params.check_flag("bands", self.bands)

    def _learn(self, X: np.ndarray, mixed: bool, causal: bool) -> np.ndarray | None:
        seconds = local_seconds(self._training_times, len(X))
        self.expectation_ = self.discords_ = self.verdict_ = None
        if causal or not self.bands:
            return super()._learn(X, mixed, causal)
        expectation = Expectation.learn(X, seconds, mixed, self.n_jobs)
        lessons, faults = X, None
        if X.size <= BLOCK_CELLS:
            faults = expectation.faults(X, seconds, slice(0, len(X)))
            lessons = faults.plain.T
        elif expectation.needs_times or expectation.is_counter.any():
            lessons = expectation.plain(X, seconds, self.n_jobs).T
        views, windows = self._learn_views(lessons, mixed, causal)
        self.expectation_ = expectation.state()
        banded = sum(baseline is not None for baseline in expectation.baselines)
        self.verdict_ = Verdict.learn(views + windows, Blend(**self.blend_), banded)._asdict()
        self._prepare()
        if faults is None or len(X) > self._block_steps(X.shape[1]):
            return self._score(X, seconds)
        return self._judge(faults, views if views[0].values.shape[1] == len(X) else ())[1]

    def _most_references(self, n_steps: int) -> int:
        """Beside a band, the windows need not lie so densely."""
        return n_steps if self.causal or not self.bands else n_steps // SPANS[3]

    def _more_views(self, Z: np.ndarray, channels: Channels) -> list[View]:
        discords = None if self.causal or not self.bands else Discords.learn(Z, channels)
        self.discords_ = discords and discords._asdict()
        return discords.views(Z, False) if discords else []

    def _restore_parts(self) -> None:
        super()._restore_parts()
        self._expectation = None
        if self.expectation_ is not None:
            self._expectation = Expectation.from_state(self.expectation_, self.n_features_in_)
            self._verdict = Verdict(**self.verdict_)
        if self.discords_ is not None:
            self._parts.insert(0, Discords(**self.discords_).checked(self.n_features_in_))

    def _judge(self, faults: Faults, known: Sequence[View] = ()) -> tuple[list[View], np.ndarray]:
        views = self._views(faults.plain.T, known)
        return views, self._verdict.score(
            self._blend, views, faults, lambda: self._views(faults.mended.T)
        )

    def _score(self, X: np.ndarray, seconds: np.ndarray | None = None) -> np.ndarray:
        if not self._expectation:
            return super()._score(X)
        return self._by_faults(
            X, seconds, lambda faults: self._judge(faults)[1], np.empty(len(X)), "scoring"
        )

    def _explain(self, X: np.ndarray, seconds: np.ndarray | None = None) -> np.ndarray:
        def explain(faults: Faults) -> np.ndarray:
            return Verdict.explain(self._blend, faults, *self._judge(faults))

        if not self._expectation:
            return super()._explain(X)
        return self._by_faults(X, seconds, explain, np.empty(X.shape), "explaining")

    def _by_faults(
        self,
        X: np.ndarray,
        seconds: np.ndarray | None,
        compute: Callable[[Faults], np.ndarray],
        out: np.ndarray,
        stage: str,
    ) -> np.ndarray:
        def of_steps(steps: slice) -> np.ndarray:
            assert self._expectation
            return compute(self._expectation.faults(X, seconds, steps))

        return self._by_steps(X.shape, of_steps, out, stage)
