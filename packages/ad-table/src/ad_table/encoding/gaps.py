"""Fill gaps so that a gap neither makes a row suspicious nor distorts the fit.

A column's median would break the row's relations: a typical price beside a huge quantity looks
like an anomaly. So a gap takes the value that the row's other numbers predict.
"""

from dataclasses import dataclass

import numpy as np

_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 1 << 18
_MOST_STEPS = 30


@dataclass(frozen=True)
class GapFiller:
    """A Gaussian fitted to the bulk of the rows, on columns scaled to unit spread."""

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    usual: np.ndarray  # the value that over half of a column's cells hold, else NaN

    @classmethod
    def learn(cls, values: np.ndarray) -> "GapFiller":
        rng = np.random.default_rng(0)
        median, usual = np.empty((2, values.shape[1]))
        for j, column in enumerate(values.T):
            present = column[~np.isnan(column)]
            if len(present) > _SAMPLE_ROWS:
                present = rng.choice(present, _SAMPLE_ROWS)
            median[j] = np.median(present) if len(present) else 0.0
            dominant = 2 * (present == median[j]).sum() > len(present)
            usual[j] = median[j] if dominant else np.nan

        # Complete rows keep an exact relation, such as net + tax = gross, exact.
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        if len(rows) < 10 + 5 * values.shape[1]:
            rows = np.arange(len(values))
        sample = values[rng.permutation(rows)[:_SAMPLE_ROWS]]
        model = cls._of(sample, median, usual)
        for _ in range(2):  # without the farthest tenth, where the anomalies are
            distance = np.square(model._whitened(model.fill(sample))).sum(axis=1)
            model = cls._of(sample[distance <= np.quantile(distance, 0.9)], median, usual)
        return model

    @classmethod
    def _of(cls, sample: np.ndarray, median: np.ndarray, usual: np.ndarray) -> "GapFiller":
        present = ~np.isnan(sample)
        pairs = np.full((sample.shape[1],) * 2, float(len(sample)))
        if not present.all():
            pairs = np.maximum(present.T.astype(float) @ present.astype(float), 1)
        centre = median + np.where(present, sample - median, 0).sum(axis=0) / pairs.diagonal()
        deviations = np.where(present, sample - centre, 0)
        scale = np.sqrt(np.square(deviations).sum(axis=0) / pairs.diagonal())
        z = np.divide(deviations, scale, out=np.zeros_like(deviations), where=scale > 0)
        correlations = z.T @ z / pairs
        np.fill_diagonal(correlations, 1)
        variances, axes = np.linalg.eigh(correlations)
        # Pairs counted on different rows can give negative variances, a measure of their noise.
        floor = max(1e-10, -2 * variances[0])
        return cls(centre, scale, axes, np.maximum(variances, floor), usual)

    def fill(self, values: np.ndarray, scatter: np.random.Generator | None = None) -> np.ndarray:
        """A copy of ``values`` with each NaN replaced by its most likely value.

        With ``scatter`` the fills are drawn around those values. That is for fitting: exact
        predictions all lie on one plane, and a detector would learn that real rows must too.
        """
        filled = np.where(np.isnan(values), self.usual, values)
        if not np.isnan(filled).any():
            return filled
        precision = (self.axes / self.variances) @ self.axes.T
        step = max(1, _BLOCK_CELLS // values.shape[1])
        for start in range(0, len(filled), step):
            block = filled[start : start + step]
            gaps = np.isnan(block)
            draw = np.zeros_like(block)
            if scatter is not None:
                draw = scatter.standard_normal(block.shape) * np.sqrt(self.variances) @ self.axes.T
            z = np.where(gaps, 0, self._standardised(block) - draw)
            z = draw + _most_likely(z, gaps, precision)
            block[gaps] = (self.centre + self.scale * z)[gaps]
        return filled

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        deviations = values - self.centre
        return np.divide(deviations, self.scale, out=np.zeros_like(values), where=self.scale > 0)

    def _whitened(self, values: np.ndarray) -> np.ndarray:
        return self._standardised(values) @ self.axes / np.sqrt(self.variances)


def _most_likely(z: np.ndarray, gaps: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Minimise each row's Mahalanobis distance over its gaps.

    Conjugate gradients solve all rows at once, however many patterns of gaps there are, and a
    row with k gaps is exact after k steps.
    """
    residual = -(z @ precision) * gaps
    direction = residual.copy()
    size = np.square(residual).sum(axis=1, keepdims=True)
    gap_counts = gaps.sum(axis=1, keepdims=True)
    for step in range(min(int(gap_counts.max()), _MOST_STEPS)):
        bent = (direction @ precision) * gaps
        curvature = (direction * bent).sum(axis=1, keepdims=True)
        active = (step < gap_counts) & (curvature > 0) & (size > 0)
        length = np.divide(size, curvature, out=np.zeros_like(size), where=active)
        z = z + length * direction
        residual -= length * bent
        previous, size = size, np.square(residual).sum(axis=1, keepdims=True)
        keep = np.divide(size, previous, out=np.zeros_like(size), where=active)
        direction = residual + keep * direction
    return z
