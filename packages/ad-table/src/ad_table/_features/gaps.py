"""Fill gaps so that a gap neither makes a row suspicious nor distorts the fit.

A column's median would break the row's relations: a typical price beside a huge quantity looks
like an anomaly. So a gap takes the value that the row's other numbers predict.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ad_table._saved import saved
from ad_table._schema.number_feature import sample_rows

_MOST_ROWS, _SAMPLE_CELLS, _ROWS_A_COLUMN = 20_000, 500_000, 50
_BLOCK_CELLS = 1 << 18
_MOST_STEPS = 30
_MANY_COLUMNS = 256
# A row is solved once its squared residual has shrunk to this share.
_SETTLED = {"float64": 1e-22, "float32": 1e-4}


def rows_to_learn_from(width: int) -> int:
    """With 50 rows a column, a fill errs by only 1% more than it would with any number."""
    return min(max(_SAMPLE_CELLS // max(width, 1), _ROWS_A_COLUMN * width), _MOST_ROWS)


@saved("gap filler", "centre", "scale", "correlations", "usual")
@dataclass(frozen=True)
class GapFiller:
    """A Gaussian fitted to the bulk of the rows, on columns scaled to unit spread."""

    centre: np.ndarray
    scale: np.ndarray
    correlations: np.ndarray
    usual: np.ndarray  # the value that over half of a column's cells hold, else NaN

    @classmethod
    def learn(cls, values: np.ndarray) -> "GapFiller":
        width, gaps = values.shape[1], np.isnan(values)
        median, usual = _medians(values, gaps)
        # Complete rows keep an exact relation, such as net + tax = gross, exact.
        rows = np.flatnonzero(~gaps.any(axis=1))
        if len(rows) < 10 + 5 * width:
            rows = np.arange(len(values))
        sample = values[np.random.default_rng(0).permutation(rows)[: rows_to_learn_from(width)]]
        # With no more rows than columns, correlations put every row at the same distance. With
        # very many columns, filling the sample twice would cost more than the whole job.
        if len(sample) <= width or (width > _MANY_COLUMNS and np.isnan(sample).any()):
            z, count = np.nan_to_num(sample - median), np.maximum(np.isfinite(sample).sum(0), 1)
            z -= z.sum(axis=0) / count * np.isfinite(sample)
            scale = np.sqrt(np.einsum("ij,ij->j", z, z) / count)
            z /= np.where(scale > 0, scale, np.inf)
            return cls._of(_nearest(sample, z), median, usual)
        model = cls._of(sample, median, usual)
        for _ in range(2):
            variances, axes = model._spectrum
            z = model._standardised(model.fill(sample)) @ (axes / np.sqrt(variances))
            model = cls._of(_nearest(sample, z), median, usual)
        return model

    @classmethod
    def _of(cls, sample: np.ndarray, median: np.ndarray, usual: np.ndarray) -> "GapFiller":
        deviations, gaps = sample - median, np.isnan(sample)
        pairs = np.full((sample.shape[1],) * 2, float(len(sample)))
        if has_gaps := gaps.any():
            present = (~gaps).astype(np.float32)  # it counts exactly, and twice as fast
            pairs, deviations[gaps] = np.maximum(present.T @ present, 1, dtype=float), 0
        shift = deviations.sum(axis=0) / pairs.diagonal()
        deviations -= shift * present if has_gaps else shift
        products = deviations.T @ deviations / pairs
        scale = np.sqrt(products.diagonal())
        divisor = np.where(scale > 0, scale, np.inf)
        products /= divisor
        products /= divisor[:, None]
        np.fill_diagonal(products, 1)
        return cls(median + shift, scale, products, usual)

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Variances and their axes. It is the costly step, and a table without gaps needs none."""
        variances, axes = np.linalg.eigh(self.correlations)
        # Pairs counted on different rows can give negative variances, a measure of their noise.
        return np.maximum(variances, max(1e-10, -2 * variances[0])), axes

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse of the correlations, made to exist."""
        variances, axes = self._spectrum
        inverse: np.ndarray = (axes / variances) @ axes.T
        return inverse

    def fill(self, values: np.ndarray, scatter: np.random.Generator | None = None) -> np.ndarray:
        """``values`` with each NaN replaced by its most likely value.

        With ``scatter`` the fills are drawn around those values. That is for fitting: exact
        predictions all lie on one plane, and a detector would learn that real rows must too.
        """
        if not (gaps := np.isnan(values)).any():
            return values
        filled = np.where(gaps, self.usual, values)
        if not np.isnan(filled).any():
            return filled
        variances, axes = self._spectrum
        precision = self.precision
        # Scattered fills need few digits, unless a column is all but fixed by the others.
        if scatter is not None and len(axes) > _MANY_COLUMNS and variances[0] > 1e-3:
            axes, precision = axes.astype(np.float32), precision.astype(np.float32)
        step = max(1, _BLOCK_CELLS // values.shape[1])
        for start in range(0, len(filled), step):
            block = filled[start : start + step]
            gaps = np.isnan(block)
            draw = np.zeros_like(block)
            if scatter is not None:
                noise = scatter.standard_normal(block.shape) * np.sqrt(variances)
                draw += noise.astype(axes.dtype, copy=False) @ axes.T
            z = np.where(gaps, 0, self._standardised(block) - draw)
            z = draw + _most_likely(z.astype(precision.dtype, copy=False), gaps, precision)
            block[gaps] = (self.centre + self.scale * z)[gaps]
        return filled

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        z: np.ndarray = values - self.centre
        z /= np.where(self.scale > 0, self.scale, np.inf)
        return z


def _nearest(sample: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Without the farthest tenth, where the anomalies are."""
    distance = np.einsum("ij,ij->i", z, z)
    rows: np.ndarray = sample[distance <= np.quantile(distance, 0.9)]
    return rows


def _medians(values: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the same where over half of its cells hold that, else NaN."""
    rows = sample_rows(len(values), _MOST_ROWS)
    median, usual = np.zeros(values.shape[1]), np.full(values.shape[1], np.nan)
    for j, present in enumerate(np.ascontiguousarray(values[rows].T)):
        if np.isnan(present).any():  # the sample may have missed the few values that it has
            present = values[~gaps[:, j], j]
            present = present[sample_rows(len(present), _MOST_ROWS)]
        if count := len(present):
            ordered = np.sort(present)
            median[j] = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
            if 2 * np.count_nonzero(ordered == median[j]) > count:
                usual[j] = median[j]
    return median, usual


def _most_likely(z: np.ndarray, gaps: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Minimise each row's Mahalanobis distance over its gaps."""
    residual, most = -(z @ precision) * gaps, int(gaps.sum(axis=1).max())
    if z.shape[1] <= _MANY_COLUMNS or not 0 < 5 * most < z.shape[1]:
        return z + _solve(lambda direction: direction @ precision, residual, gaps)
    # A wide row needs only its gaps' part of the matrix. A few such parts fit in the cache.
    z, step = z.copy(), max(1, _BLOCK_CELLS // most**2)
    for rows in np.split(np.arange(len(z))[:, None], range(step, len(z), step)):
        own = gaps[rows[:, 0]]
        columns = np.argsort(~own, axis=1, kind="stable")[:, : own.sum(axis=1).max()]
        places = columns[:, :, None] * len(precision) + columns[:, None, :]
        parts = precision.take(places)
        times = partial(_times_each, parts)
        z[rows, columns] += _solve(times, residual[rows, columns], gaps[rows, columns])
    return z


def _times_each(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    products: np.ndarray = matrices @ vectors[:, :, None]
    return products[:, :, 0]


def _solve(
    times: Callable[[np.ndarray], np.ndarray], residual: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """Conjugate gradients solve all rows at once, however many patterns of gaps there are.

    A row with k gaps is exact after k steps.
    """
    z, direction = np.zeros_like(residual), residual.copy()
    size = np.square(residual).sum(axis=1, keepdims=True)
    gap_counts, settled = gaps.sum(axis=1, keepdims=True), _SETTLED[size.dtype.name] * size
    for step in range(min(int(gap_counts.max()), _MOST_STEPS)):
        if (size <= settled).all():
            break
        bent = times(direction) * gaps
        curvature = (direction * bent).sum(axis=1, keepdims=True)
        active = (step < gap_counts) & (curvature > 0) & (size > 0)
        length = np.divide(size, curvature, out=np.zeros_like(size), where=active)
        z = z + length * direction
        residual -= length * bent
        previous, size = size, np.square(residual).sum(axis=1, keepdims=True)
        keep = np.divide(size, previous, out=np.zeros_like(size), where=active)
        direction = residual + keep * direction
    return z
