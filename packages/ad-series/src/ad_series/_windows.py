"""Views that compare each channel's windows with reference windows from training."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ad_core.numerics import spread_sample
from ad_core.parallel import map_threads

from ._channels import Channels
from ._kernels import FEATURES, MEAN, VARIANCE, double_width, nearest
from ._views import View, by_step, window_starts

_WIDTHS = (16, 64, 128, 256, 512)
_NARROWEST_SHAPE = 128
_ROUGHNESS_WEIGHT = 3
# A table of many channels can afford fewer references for each.
_ALL_REFERENCES, _REFERENCES = 512, (64, 256)
# A channel with less weight than this could not change the result, so it is not searched.
_LEAST_WEIGHT = 0.02


def usual_widths(n_steps: int) -> list[int]:
    """Those of the usual widths that fit into a series three times.

    >>> usual_widths(400), usual_widths(30)
    ([16, 64, 128], [4])
    """
    return [width for width in _WIDTHS if 3 * width <= n_steps] or [4]


def check_widths(widths: object) -> None:
    allowed = [2**level for level in range(1, 17)]
    if not (isinstance(widths, (list, tuple)) and widths and all(w in allowed for w in widths)):
        raise ValueError(
            f"widths must be 'auto' or a list of powers of two from 2 to 65536, not {widths!r}"
        )


class References(NamedTuple):
    """Reference windows: view v of channel c has the first ``counts[v, c]`` of ``features[v, c]``.

    A reference's penalty is its mean squared distance to its own nearest references. So a match
    with a rare window, which may be an anomaly itself, is no excuse.
    """

    widths: np.ndarray
    features: np.ndarray
    penalties: np.ndarray
    counts: np.ndarray

    @classmethod
    def learn(
        cls,
        Z: np.ndarray,
        steps: np.ndarray,
        channels: Channels,
        widths: Sequence[int],
        mixed: bool,
        causal: bool,
        n_jobs: int | None,
    ) -> tuple[References, list[View]]:
        """The references, and the views at ``steps`` as they would be for a later series."""
        count, n = Z.shape
        shape = len(_kinds(widths)), count
        size = min(len(steps), int(np.clip(_ALL_REFERENCES // count, *_REFERENCES)))
        fit = cls(
            np.array(widths, np.int64),
            np.zeros((*shape, size, FEATURES), np.float32),
            np.zeros((*shape, size), np.float32),
            np.zeros(shape, np.int64),
        )
        held_out = np.zeros((*shape, len(steps)), np.float32)
        starts = {width: window_starts(steps, width, n, causal) for width in widths}
        plans = [_Plan.of(starts[width], width, n, size) for _, width in _kinds(widths)]

        def learn_channel(channel: int) -> None:
            whole = {width: places[places >= 0] for width, places in starts.items()}
            for view, features in enumerate(_features(Z[channel], widths, whole)):
                if not features.size:
                    continue
                rows = np.ascontiguousarray(features[:, plans[view].chosen].T)
                # In a mixed series, a window is usual only if a good share of all are like it.
                penalties = _penalties(rows, plans[view], max(1, size // 16) if mixed else 2)
                distances = nearest(features, rows, penalties, plans[view].barred)
                held_out[view, channel, -len(distances) :] = _finite(distances)
                kept = np.argsort(penalties, kind="stable")
                kept = kept[np.r_[True, (rows[kept[1:]] != rows[kept[:-1]]).any(axis=1)]]
                fit.counts[view, channel] = len(kept)
                fit.features[view, channel, : len(kept)] = rows[kept]
                fit.penalties[view, channel, : len(kept)] = penalties[kept]

        fit.counts[:, channels.is_constant] = 1
        searched = ~channels.is_constant & (channels.weight >= _LEAST_WEIGHT)
        map_threads(learn_channel, np.flatnonzero(searched).tolist(), n_jobs, "learning windows")
        return fit, fit._named(held_out)

    def checked(self, count: int) -> References:
        """Refuse a damaged state: the compiled loops check no bounds."""
        check_widths(self.widths.tolist())
        shape = len(_kinds(self.widths.tolist())), count, self.penalties.shape[-1]
        shapes = self.counts.shape, self.penalties.shape, self.features.shape
        if shapes != (shape[:2], shape, (*shape, FEATURES)):
            raise ValueError("its references do not match its widths")
        return self

    @property
    def reach(self) -> int:
        """How many steps on either side the views can depend on."""
        return int(self.widths.max()) + 1

    def views(self, Z: np.ndarray, causal: bool, n_jobs: int | None) -> list[View]:
        n, widths = Z.shape[1], self.widths.tolist()
        values, kinds = np.zeros((*self.counts.shape, n), np.float32), _kinds(widths)
        nothing = np.zeros((2, self.features.shape[2]), np.int64)

        def search(channel: int) -> None:
            for view, features in enumerate(_features(Z[channel], widths)):
                own = view, channel, slice(self.counts[view, channel])
                if self.counts[view, channel]:
                    found = nearest(features, self.features[own], self.penalties[own], nothing)
                    values[view, channel] = by_step(found, kinds[view][1], n, causal)

        unmoved = ~Z.any(axis=1) & ~self.features.any(axis=(0, 2, 3))
        map_threads(search, np.flatnonzero(self.counts.any(axis=0) & ~unmoved).tolist(), n_jobs)
        return self._named(values)

    def _named(self, values: np.ndarray) -> list[View]:
        kinds = _kinds(self.widths.tolist())
        return [View(f"{kind} {width}", width, own) for (kind, width), own in zip(kinds, values)]


class _Plan(NamedTuple):
    """Which training windows become references, and which they may not be compared with."""

    chosen: np.ndarray
    #: Infinity for each pair of references that lie too close in time, otherwise 0.
    too_close: np.ndarray
    barred: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, width: int, n: int, size: int) -> _Plan:
        starts = starts[starts >= 0]
        chosen = spread_sample(np.arange(len(starts)), size)
        # Overlapping and nearby windows are alike whatever happens in them.
        apart = min(max(width, n // 20), np.ptp(starts) // 4) if len(starts) else 0
        at = starts[chosen]
        too_close = np.where(np.abs(at[:, None] - at) <= apart, np.inf, 0).astype(np.float32)
        barred = np.searchsorted(starts, np.array([at - apart, at + apart + 1]))
        return cls(chosen, too_close, barred.astype(np.int64))


def _kinds(widths: Sequence[int]) -> list[tuple[str, int]]:
    return [
        (kind, width)
        for width in widths
        for kind in ("summary", "shape")
        if kind == "summary" or width >= _NARROWEST_SHAPE
    ]


def _features(
    series: np.ndarray, widths: Sequence[int], starts: dict[int, np.ndarray] | None = None
) -> Iterator[np.ndarray]:
    """For each of ``_kinds``, a (features, windows) array: of all windows, or those at ``starts``.

    A summary is the mean, spread, extremes and roughness. A shape is the means of eight pieces,
    less the window's mean.
    """
    roughness = _ROUGHNESS_WEIGHT * np.abs(np.diff(series, prepend=series[:2][-1]))
    summary = np.array([series, np.zeros_like(series), series, series, roughness], np.float32)
    means, width = {1: series}, 1
    for wanted in widths:
        while width < wanted:
            summary = double_width(summary, width)
            width *= 2
            means[width] = summary[MEAN]
        at = slice(summary.shape[1]) if starts is None else starts[width]
        own = summary[:, at]
        features = np.zeros((FEATURES, own.shape[1]), np.float32)
        features[: len(own)] = own
        np.sqrt(own[VARIANCE], out=features[VARIANCE])
        yield features
        if width >= _NARROWEST_SHAPE:
            piece, shape = width // FEATURES, np.empty_like(features)
            for place, row in enumerate(shape):
                np.subtract(means[piece][place * piece :][at], own[MEAN], out=row)
            yield shape


def _penalties(rows: np.ndarray, plan: _Plan, neighbours: int) -> np.ndarray:
    exact = rows.astype(np.float64)
    squares = np.einsum("ij,ij->i", exact, exact)
    # A row's own square does not change which are its nearest, so it is added last.
    distances = (exact @ (-2 * exact.T) + squares).astype(np.float32)
    distances += plan.too_close
    distances.sort(axis=1)
    closest = _finite(distances[:, :neighbours] + squares[:, None])
    penalties: np.ndarray = np.maximum(closest.mean(axis=1), 0).astype(np.float32)
    return penalties


def _finite(distances: np.ndarray) -> np.ndarray:
    """In a very short series, a window may have nothing that it can be compared with."""
    distances[np.isinf(distances)] = 0
    return distances
