"""Views that compare each channel's windows with reference windows from training."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ad_core.numerics import spread_sample

from ._channels import Channels
from ._kernels import FEATURES, HIGHEST, LOWEST, MEAN, ROUGHNESS, VARIANCE, double_width, nearest
from ._limits import FAINT, FEW, RARE, SPANS
from ._views import Job, View, batches, by_step, window_starts

_WIDTHS = (16, 64, 128, 256, 512)
_NARROWEST_SHAPE = 128
_ROUGHNESS_WEIGHT = 3
# A table of many channels can afford fewer references for each.
_ALL_REFERENCES, _FEWEST, _MOST = 512, 64, 256


def usual_widths(n_steps: int) -> list[int]:
    """Those of the usual widths that fit into a series three times.

    >>> usual_widths(400), usual_widths(30)
    ([16, 64, 128], [4])
    """
    return [width for width in _WIDTHS if FEW * width <= n_steps] or [SPANS[1]]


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
    def lessons(
        cls,
        Z: np.ndarray,
        steps: np.ndarray,
        channels: Channels,
        widths: Sequence[int],
        mixed: bool,
        causal: bool,
        n_jobs: int | None,
        most: int,
    ) -> tuple[References, list[View], list[Job]]:
        """Blank references and views, and the jobs that fill them in.

        The views are at ``steps``, as they would be for a later series. A channel has at ``most``
        so many references, unless that is too few.
        """
        count, n = Z.shape
        shape = len(_kinds(widths)), count
        size = min(len(steps), max(min(most, _ALL_REFERENCES // count, _MOST), _FEWEST))
        fit = cls(
            np.array(widths, np.int64),
            np.zeros((*shape, size, FEATURES), np.float32),
            np.zeros((*shape, size), np.float32),
            np.zeros(shape, np.int64),
        )
        held_out = np.zeros((*shape, len(steps)), np.float32)
        starts = {width: window_starts(steps, width, n, causal) for width in widths}
        plans = [
            _plan(starts[width].astype(np.intp).tobytes(), width, n, size)
            for _, width in _kinds(widths)
        ]

        whole = {width: places[places >= 0] for width, places in starts.items()}

        def learn_batch(batch: np.ndarray) -> None:
            for view, features in enumerate(_features(Z[batch], widths, whole)):
                if not features.size:
                    continue
                plan = plans[view]
                rows = np.ascontiguousarray(features[..., plan.chosen].transpose(0, 2, 1))
                # In a mixed series, a window is usual only if a good share of all are like it.
                penalties = _penalties(rows, plan, int(RARE * size) + 1 if mixed else 2)
                counts = np.full(len(batch), len(plan.chosen), np.int64)
                distances = nearest(features, rows, penalties, counts, plan.barred)
                held_out[view, batch, -distances.shape[1] :] = _finite(distances)

                ranking = np.arange(len(batch))[:, None], penalties.argsort(axis=1, kind="stable")
                rows, penalties = rows[ranking], penalties[ranking]
                is_new = np.ones(penalties.shape, bool)
                is_new[:, 1:] = (rows[:, 1:] != rows[:, :-1]).any(axis=2)
                fit.counts[view, batch] = counts = is_new.sum(axis=1)
                kept = view, batch.repeat(counts), is_new.cumsum(axis=1)[is_new] - 1
                fit.features[kept], fit.penalties[kept] = rows[is_new], penalties[is_new]

        fit.counts[:, channels.is_constant] = 1
        searched = ~channels.is_constant & (channels.weight >= FAINT)  # or could not matter
        jobs = batches(np.flatnonzero(searched), n, n_jobs)
        return fit, fit._named(held_out), [partial(learn_batch, batch) for batch in jobs]

    def checked(self, count: int) -> References:
        """Refuse a damaged state: the compiled loops check no bounds."""
        check_widths(self.widths.tolist())
        if (np.diff(self.widths) <= 0).any():
            raise ValueError("its widths do not rise")
        shape = len(_kinds(self.widths.tolist())), count, self.penalties.shape[-1]
        shapes = self.counts.shape, self.penalties.shape, self.features.shape
        if shapes != (shape[:2], shape, (*shape, FEATURES)):
            raise ValueError("its references do not match its widths")
        return self

    @property
    def reach(self) -> int:
        """How many steps on either side the views can depend on."""
        return int(self.widths.max()) + 1

    def searches(
        self, Z: np.ndarray, causal: bool, n_jobs: int | None
    ) -> tuple[list[View], list[Job]]:
        """The views, still blank, and the jobs that fill them in."""
        n, widths = Z.shape[1], self.widths.tolist()
        values, kinds = np.zeros((*self.counts.shape, n), np.float32), _kinds(widths)
        nothing = np.zeros((2, self.features.shape[2]), np.int64)

        def search(batch: np.ndarray) -> None:
            for view, features in enumerate(_features(Z[batch], widths)):
                if features.size:
                    own = view, batch
                    found = nearest(
                        features, self.features[own], self.penalties[own], self.counts[own], nothing
                    )
                    values[view, batch] = by_step(found, kinds[view][1], n, causal)

        searched = self.counts.max(axis=0) > 0
        for channel in np.flatnonzero(~Z.any(axis=1)):  # a constant that has not moved
            searched[channel] &= self.features[:, channel].any()
        jobs = batches(np.flatnonzero(searched), n, n_jobs)
        return self._named(values), [partial(search, batch) for batch in jobs]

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
        apart = min(max(width, int(RARE * n)), np.ptp(starts) // 4) if len(starts) else 0
        at = starts[chosen]
        too_close = np.where(np.abs(at[:, None] - at) <= apart, np.inf, 0).astype(np.float32)
        barred = np.searchsorted(starts, np.array([at - apart, at + apart + 1]))
        return cls(chosen, too_close, barred.astype(np.int64))


@lru_cache(maxsize=2 * len(_WIDTHS))
def _plan(starts: bytes, width: int, n: int, size: int) -> _Plan:
    """Many series of one length share their plans, which take a tenth of a short one's time."""
    return _Plan.of(np.frombuffer(starts, np.intp), width, n, size)


def _kinds(widths: Sequence[int]) -> list[tuple[str, int]]:
    return [
        (kind, width)
        for width in widths
        for kind in ("summary", "shape")
        if kind == "summary" or width >= _NARROWEST_SHAPE
    ]


def _features(
    Z: np.ndarray, widths: Sequence[int], starts: dict[int, np.ndarray] | None = None
) -> Iterator[np.ndarray]:
    """For each of ``_kinds``, (channels, features, windows): all windows, or those at ``starts``.

    A summary is the mean, spread, extremes and roughness. A shape is the means of eight pieces,
    less the window's mean.
    """
    count, n = Z.shape
    # The channels lie end to end. The windows that straddle two are worked out, and never used.
    summary = np.zeros((5, Z.size + min(widths[-1], n)), np.float32)

    def by_channel(rows: np.ndarray) -> np.ndarray:
        return rows[..., : Z.size].reshape(*rows.shape[:-1], count, n)

    steps = by_channel(summary)
    steps[MEAN] = steps[LOWEST] = steps[HIGHEST] = Z
    steps[ROUGHNESS, :, 1:] = _ROUGHNESS_WEIGHT * np.abs(Z[:, 1:] - Z[:, :-1])
    steps[ROUGHNESS, :, 0] = steps[ROUGHNESS, :, min(1, n - 1)]
    means, width = {}, 1
    for kind, wanted in _kinds(widths):
        if wanted > n:
            yield np.empty((count, FEATURES, 0), np.float32)
            continue
        while width < wanted:
            summary = double_width(summary, width)
            width *= 2
            if width * FEATURES in widths:  # a copy, so that the rest of the summary is freed
                means[width] = by_channel(summary[MEAN]).copy()
        at = slice(n - width + 1) if starts is None else starts[width]
        mean = by_channel(summary[MEAN])[:, at]
        features = np.empty((count, FEATURES, mean.shape[1]), np.float32)
        if kind == "summary":
            features[:, 5:] = 0
            features[:, :5] = by_channel(summary)[..., at].transpose(1, 0, 2)
            np.sqrt(features[:, VARIANCE], out=features[:, VARIANCE])
        else:
            piece = width // FEATURES
            for place in range(FEATURES):
                np.subtract(means[piece][:, place * piece :][:, at], mean, out=features[:, place])
        yield features


def _penalties(rows: np.ndarray, plan: _Plan, neighbours: int) -> np.ndarray:
    exact = rows.astype(np.float64)
    squares = np.einsum("cij,cij->ci", exact, exact)
    # A row's own square does not change which are its nearest, so it is added last.
    distances = (exact @ (-2 * exact.transpose(0, 2, 1)) + squares[:, None]).astype(np.float32)
    distances += plan.too_close
    distances.sort(axis=2)
    closest = _finite(distances[..., :neighbours] + squares[..., None])
    penalties: np.ndarray = np.maximum(closest.mean(axis=2), 0).astype(np.float32)
    return penalties


def _finite(distances: np.ndarray) -> np.ndarray:
    """In a very short series, a window may have nothing that it can be compared with."""
    distances[np.isinf(distances)] = 0
    return distances
