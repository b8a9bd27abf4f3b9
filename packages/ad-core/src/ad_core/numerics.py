"""Numerical steps that several detectors share. Everything returned is made of plain arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .parallel import map_threads, row_blocks

#: Eigenvalues are raised to this share of the largest: well above rounding, far below real data.
EIGENVALUE_FLOOR = 1e-10
#: Below this many cells, threads cost a few matrix products more than they save.
MIN_PARALLEL_CELLS = 2**19
#: Widest table whose covariance is decomposed: 800 MB, and minutes of work.
MAX_COVARIANCE_COLUMNS = 10_000

_BLOCK_CELLS = 2**17
_CONSTANT_COLUMN_SCALE = 1e-3


def block_rows(n_rows: int, n_columns: int) -> int:
    """Rows per block, so that temporaries stay in cache and small beside the table itself."""
    return max(min(_BLOCK_CELLS // n_columns, max(-(-n_rows // 8), 1024)), 256)


def spread_sample(values: np.ndarray, size: int) -> np.ndarray:
    """At most ``size`` rows, one from each equal stretch, the same ones on every call.

    The place within a stretch follows the golden ratio, so a periodic pattern is not aliased.
    """
    if len(values) <= size:
        return values
    golden = np.arange(size) * 0.6180339887498949
    edges = np.arange(size + 1) * len(values) // size
    places = (golden - np.floor(golden)) * (edges[1:] - edges[:-1])
    sample: np.ndarray = values[edges[:-1] + places.astype(np.intp)]
    return sample


def typical_row(X: np.ndarray) -> np.ndarray:
    """Each column's median over a small sample: always a value that the column holds."""
    medians = np.empty(X.shape[1])
    for part in row_blocks(X.shape[1], 128):  # a few columns at a time stay in cache
        columns = np.array(spread_sample(X[:, part], 255).T, dtype=np.float64, order="C")
        columns.sort(axis=1)  # np.partition is far slower on a column of few distinct values
        medians[part] = columns[:, columns.shape[1] // 2]
    return medians


def centre(X: np.ndarray, origin: np.ndarray, space: np.ndarray | None = None) -> np.ndarray:
    """``X - origin`` as float64, for ``X`` of any real type and layout.

    The result is a new array, or lies at the front of the flat array ``space``.
    """
    n, d = X.shape
    group = 64
    centred: np.ndarray | None = None
    if space is not None:
        centred = space[: X.size].reshape((n, d), order="F" if X.strides[0] < X.strides[1] else "C")
    if d >= group or n < 4 * group or not X.flags.c_contiguous:
        return np.asarray(np.subtract(X, origin, out=centred, dtype=np.float64))
    # numpy starts its inner loop anew for each row, which dominates when rows are short.
    centred = np.empty((n, d)) if centred is None else centred
    whole = n - n % group
    np.subtract(
        X[:whole].reshape(-1, group * d),
        origin[None].repeat(group, axis=0).ravel(),
        out=centred[:whole].reshape(-1, group * d),
    )
    np.subtract(X[whole:], origin, out=centred[whole:])
    return centred


def _cross_products(block: np.ndarray) -> np.ndarray:
    """``block.T @ block``. BLAS is slow on very short rows, so those are laid side by side."""
    n, d = block.shape
    abreast = 12 // d
    if d > 6 or n < 4096 or not block.flags.c_contiguous:
        return np.asarray(np.dot(block.T, block))
    whole = n - n % abreast
    wide, rest = block[:whole].reshape(-1, abreast * d), block[whole:]
    products = np.dot(wide.T, wide).reshape(abreast, d, abreast, d)
    return np.asarray(products.trace(axis1=0, axis2=2) + np.dot(rest.T, rest))


def _moments(
    X: np.ndarray, n_jobs: int | None, cross: bool, kept: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the sums of products (or only of squares) about it, in one pass."""
    if cross and X.shape[1] > MAX_COVARIANCE_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]:,} columns; a covariance is limited to "
            f"{MAX_COVARIANCE_COLUMNS:,}. Select or combine columns first."
        )
    # Sums about a typical row lose nothing to a large offset, and are exactly 0 for a constant.
    few = spread_sample(X, 255)
    if kept is not None:
        few = np.concatenate([few[spread_sample(kept, 255)], X[[np.argmax(kept)]]])
    origin = typical_row(few)
    blocks = row_blocks(len(X), block_rows(*X.shape))
    ones = np.ones(blocks[0].stop)

    def accumulate(share: list[slice]) -> tuple[Any, Any]:
        sums = products = 0.0  # arrays after the first block
        space = np.empty(len(ones) * X.shape[1])
        for rows in share:
            block = centre(X[rows], origin, space)
            if kept is not None:
                block[np.flatnonzero(~kept[rows])] = 0
            # For a small result, `@` would keep the interpreter lock, and `dot` does not.
            sums += np.dot(ones[: len(block)], block)
            products += _cross_products(block) if cross else np.einsum("ij,ij->j", block, block)
        return sums, products

    # A fixed number of shares keeps the order of additions the same at any thread count.
    # Each holds a d x d sum, so a wide table gets one share and BLAS's own threads.
    count = 8 if X.size >= MIN_PARALLEL_CELLS and X.shape[1] <= 256 else 1
    parts = map_threads(accumulate, [blocks[first::count] for first in range(count)], n_jobs)
    n = len(X) if kept is None else np.count_nonzero(kept)
    shift = sum(part[0] for part in parts) / n
    products: Any = sum(part[1] for part in parts)
    products -= n * (np.outer(shift, shift) if cross else shift**2)
    return origin + shift, products


def usable_scale(spread: np.ndarray, location: np.ndarray) -> np.ndarray:
    """``spread``, with each constant column given a small positive scale.

    That scale is a thousandth of the narrowest other column's. A change in such a column then
    stands out, and the result still does not depend on the table's units or offset.
    """
    varies = spread > 4 * np.finfo(np.float64).eps * np.abs(location)
    narrowest = spread[varies].min() if varies.any() else 1.0
    # Far from zero, the last bit of a constant must not count as a change either.
    floor = np.maximum(_CONSTANT_COLUMN_SCALE * narrowest, 1e-10 * np.abs(location))
    return np.where(varies, spread, floor)


def mean_and_scale(X: np.ndarray, n_jobs: int | None = 1) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and population standard deviation (see ``usable_scale`` for constants).

    >>> mean_and_scale(np.array([[1.0, 5.0], [3.0, 5.0]]))
    (array([2., 5.]), array([1.   , 0.001]))
    """
    mean, squares = _moments(X, n_jobs, cross=False)
    return mean, usable_scale(np.sqrt(np.maximum(squares, 0) / len(X)), mean)


def standardise(X: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """``(X - mean) / scale`` as a new float64 array."""
    Z = centre(X, mean)
    Z /= scale
    return Z


class Moments(NamedTuple):
    """A table's column means and scales, and the covariance (n - 1) of its standardised form."""

    mean: np.ndarray
    scale: np.ndarray
    covariance: np.ndarray


def standardised_moments(X: np.ndarray, n_jobs: int | None = 1) -> Moments:
    """The first two moments of ``X``, in one pass and without a copy of it."""
    mean, products = _moments(X, n_jobs, cross=True)
    scale = usable_scale(np.sqrt(np.maximum(np.diag(products), 0) / len(X)), mean)
    return Moments(mean, scale, _covariance(products, scale, len(X)))


def moments_in_units(
    X: np.ndarray, scale: np.ndarray, kept: np.ndarray | None = None, n_jobs: int | None = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the rows in the mask ``kept``, and their covariance in units of ``scale``."""
    mean, products = _moments(X, n_jobs, cross=True, kept=kept)
    n = len(X) if kept is None else int(np.count_nonzero(kept))
    return mean, _covariance(products, scale, n)


def _covariance(products: np.ndarray, scale: np.ndarray, n_rows: int) -> np.ndarray:
    products /= scale * max(n_rows - 1, 1)
    products /= scale[:, None]
    return products


def floored_eigh(
    covariance: np.ndarray, n_rows: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first and raised to a floor, and eigenvectors as columns.

    With the floor, a move along a direction that had no variance scores high but finite.

    Pass the covariance's ``n_rows`` if the eigenvalues will be divided by. With no more rows than
    columns, a direction without variance shows only that rows were lacking, and every row would
    be at the same distance. The floor is then the mean eigenvalue of the directions seen.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return _floored(eigenvalues[::-1], n_rows), np.ascontiguousarray(eigenvectors[:, ::-1])


def _floored(eigenvalues: np.ndarray, n_rows: int | None) -> np.ndarray:
    floor = EIGENVALUE_FLOOR * (eigenvalues[0] if eigenvalues[0] > 0 else 1.0)
    if n_rows is not None and 1 < n_rows <= len(eigenvalues):
        # Rounding's negative ones would put the floor just under the only eigenvalue of two rows.
        floor = max(floor, np.maximum(eigenvalues, 0).sum() / (n_rows - 1))
    return np.asarray(np.maximum(eigenvalues, floor))


def is_thin(n_rows: int, n_columns: int) -> bool:
    """Whether ``RowSpan`` is quicker than a covariance, and no wider than one may be."""
    return 1 < n_rows < 0.75 * n_columns and n_columns <= MAX_COVARIANCE_COLUMNS


class RowSpan:
    """``floored_eigh`` for fewer ``centred`` rows than columns, without forming a covariance.

    ``will_divide`` stands for that function's ``n_rows``.
    """

    def __init__(self, centred: np.ndarray, will_divide: bool = False) -> None:
        n, d = centred.shape
        variances, mixtures = np.linalg.eigh(centred @ centred.T / (n - 1))
        padded = np.append(variances[::-1], np.zeros(d - n))
        self.eigenvalues = _floored(padded, n if will_divide else None)
        above = self.eigenvalues[:n] > self.eigenvalues[-1]
        mixtures = mixtures[:, ::-1][:, above] / np.sqrt((n - 1) * self.eigenvalues[:n][above])
        self._directions = mixtures.T @ centred

    def eigenvectors(self) -> np.ndarray:
        """All of them, as columns. Those at the floor are any that complete the basis."""
        return np.linalg.qr(self._directions.T, mode="complete")[0]

    def squared_projections(self, centred: np.ndarray) -> np.ndarray:
        """A row for each eigenvector. Those at the floor have no order, so they share alike."""
        rank, d = self._directions.shape
        squares = np.empty((d, len(centred)))
        squares[:rank] = (self._directions @ centred.T) ** 2
        rest = np.einsum("ij,ij->i", centred, centred) - squares[:rank].sum(axis=0)
        squares[rank:] = np.maximum(rest, 0) / (d - rank)
        return squares


def whitening(covariance: np.ndarray, n_rows: int) -> np.ndarray:
    """The matrix that turns centred rows into ones whose length is the Mahalanobis distance.

    With no more rows than columns, ``thin_whitening`` gives the same distances far sooner.
    """
    eigenvalues, eigenvectors = floored_eigh(covariance, n_rows)
    matrix: np.ndarray = eigenvectors / np.sqrt(eigenvalues)
    return matrix


class ThinMatrix(NamedTuple):
    """A square matrix that scales each column, then stretches a few orthonormal ``directions``.

    It is ``(I + directions.T * gains @ directions) / scale[:, None]``, held without forming it.
    """

    scale: np.ndarray
    directions: np.ndarray
    gains: np.ndarray

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """``rows @ self.dense()``."""
        scaled: np.ndarray = rows / self.scale
        scaled += (scaled @ self.directions.T * self.gains) @ self.directions
        return scaled

    def apply_and_transpose(self, rows: np.ndarray) -> np.ndarray:
        """``rows @ self.dense() @ self.dense().T``, at the cost of one ``apply``."""
        stretched_twice = self._replace(gains=(1 + self.gains) ** 2 - 1).apply(rows)
        stretched_twice /= self.scale
        return stretched_twice

    def row_lengths(self) -> np.ndarray:
        """The length of each row of ``self.dense()``."""
        squares = 1 + ((1 + self.gains) ** 2 - 1) @ self.directions**2
        return np.asarray(np.sqrt(squares) / self.scale)

    def dense(self) -> np.ndarray:
        matrix: np.ndarray = self.directions.T * self.gains @ self.directions
        matrix[np.diag_indices(len(matrix))] += 1
        matrix /= self.scale[:, None]
        return matrix


def times(rows: np.ndarray, matrix: np.ndarray | ThinMatrix) -> np.ndarray:
    """``rows @ matrix``, whether the matrix is an array or thin."""
    return matrix.apply(rows) if isinstance(matrix, ThinMatrix) else rows @ matrix


def matrix_to_state(matrix: np.ndarray | ThinMatrix) -> np.ndarray | dict[str, np.ndarray]:
    """A matrix as plain values, for a fitted attribute; ``matrix_from_state`` reverses it."""
    return dict(matrix._asdict()) if isinstance(matrix, ThinMatrix) else matrix


def matrix_from_state(state: np.ndarray | dict[str, np.ndarray]) -> np.ndarray | ThinMatrix:
    """The matrix that ``matrix_to_state`` was given. Nothing is copied."""
    return ThinMatrix(**state) if isinstance(state, dict) else state


def thin_whitening(centred: np.ndarray, ridge: float = 0) -> ThinMatrix:
    """``whitening`` of the covariance of 2 to d ``centred`` rows of d columns, in their own span.

    ``ridge`` is added to each variance.
    """
    n_rows = len(centred)
    factor = centred / np.sqrt(n_rows - 1)
    # All other directions are at the floor, so they need not be found: only those above it shrink.
    width, gram = factor.shape[1], factor @ factor.T
    floor = (np.trace(gram) + ridge * width) / (n_rows - 1) or EIGENVALUE_FLOOR
    eigenvalues, mixtures = np.linalg.eigh(gram)
    above = eigenvalues + ridge > floor
    directions = (mixtures[:, above] / np.sqrt(eigenvalues[above])).T @ factor
    gains = np.sqrt(floor / (eigenvalues[above] + ridge)) - 1
    return ThinMatrix(np.full(width, np.sqrt(floor)), directions, gains)


def projections(X: np.ndarray, origin: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """``(X - origin) @ basis``, transposed: a row per direction, so sums run over rows."""
    if len(X) < 256:
        return np.asarray(basis.T @ centre(X, origin).T)
    # Two arrays would go back to the system after each block, which can double the time.
    space = np.empty(X.size + len(X) * basis.shape[1])
    result = space[X.size :].reshape(basis.shape[1], len(X))
    return np.asarray(np.matmul(basis.T, centre(X, origin, space).T, out=result))


def squared_projections(X: np.ndarray, origin: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The square of each of the ``projections``."""
    squares = projections(X, origin, basis)
    squares *= squares
    return squares


def squared_distances(
    X: np.ndarray,
    origin: np.ndarray,
    basis: np.ndarray,
    n_jobs: int | None = 1,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The squared length of each row of ``(X - origin) @ basis``, computed in blocks.

    With (groups, directions) ``weights``, one pass gives a weighted sum for each group.
    """
    summing = np.ones(basis.shape[1]) if weights is None else weights
    distances = np.empty((*summing.shape[:-1], len(X)))

    def fill(rows: slice) -> None:
        distances[..., rows] = summing @ squared_projections(X[rows], origin, basis)

    # Several groups' results take most of a narrow table's size, so their blocks are smaller.
    blocks = row_blocks(len(X), block_rows(*X.shape) // (1 if weights is None else len(weights)))
    map_threads(fill, blocks, n_jobs if X.size >= MIN_PARALLEL_CELLS else 1)
    return distances


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the ``count`` largest values, largest first; of equals, the earliest.

    >>> largest(np.array([3, 9, 1, 9]), 3)
    array([1, 3, 0])
    """
    # A sample gives a cut a little below the true one, and spares a partition of everything.
    sample = np.sort(spread_sample(values, 1024))
    above = 8 + 2 * count * len(sample) // len(values)
    candidates = np.flatnonzero(values >= sample[max(0, len(sample) - above)])
    if len(candidates) < count:
        candidates = np.arange(len(values))
    cut = len(candidates) - count
    candidates = candidates[values[candidates] >= np.partition(values[candidates], cut)[cut]]
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def quadratic_parts(
    X: np.ndarray, origin: np.ndarray, basis: np.ndarray | ThinMatrix
) -> np.ndarray:
    """Each column's term in ``squared_distances``; a row's terms add up to its distance."""
    centred = centre(X, origin)
    if isinstance(basis, ThinMatrix):
        return np.asarray(centred * basis.apply_and_transpose(centred))
    return np.asarray(centred * ((centred @ basis) @ basis.T))


def rank_reference(X: np.ndarray, size: int = 1024) -> np.ndarray:
    """Up to ``size`` evenly spaced order statistics of each column, as a (columns, size) array.

    The smallest and largest values are always among them.
    """
    picks = np.linspace(0, len(X) - 1, min(size, len(X))).round().astype(np.intp)
    return np.array([np.sort(column)[picks] for column in X.T], dtype=np.float64)


def rank_normalise(X: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Each value's place in its column's ``rank_reference``, from 0 to 1; ties share the middle.

    With no reference, it is the place among the column's own values.

    >>> X = np.array([[1.0], [2.0], [2.0], [900.0]])
    >>> rank_normalise(X, rank_reference(X)).ravel()
    array([0.125, 0.5  , 0.5  , 0.875])
    """
    if reference is None:
        return _own_ranks(X)
    ranks = np.empty(X.shape)
    for position, ordered in enumerate(reference):
        column = X[:, position]
        ranks[:, position] = ordered.searchsorted(column) + ordered.searchsorted(column, "right")
    ranks /= 2 * reference.shape[1]
    return ranks


def _own_ranks(X: np.ndarray) -> np.ndarray:
    """By one sort of all the columns, which is several times faster than searching each."""
    n = len(X)
    columns = np.ascontiguousarray(X.T)
    order = (columns.argsort(axis=1) + n * np.arange(len(columns))[:, None]).ravel()
    ordered = columns.take(order)
    starts_run = np.append(True, ordered[1:] != ordered[:-1])
    starts_run[::n] = True
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=X.size)
    ranks = np.empty(X.size)
    ranks[order] = np.repeat((starts % n + lengths / 2) / n, lengths)
    return ranks.reshape(columns.shape).T


def landmarks(n_rows: int, count: int, random_state: Any) -> np.ndarray:
    """The sorted numbers of ``count`` distinct random rows, or of all rows if there are no more."""
    if n_rows <= count:
        return np.arange(n_rows)
    # RandomState.choice would shuffle all the rows to draw a few.
    generator = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    return np.sort(generator.choice(n_rows, count, replace=False))


def rbf_kernel(A: np.ndarray, B: np.ndarray, gamma: float) -> np.ndarray:
    """``exp(-gamma * squared distance)`` for each row of ``A`` with each row of ``B``."""
    lengths = [np.einsum("ij,ij->i", rows, rows) for rows in (A, B)]
    values: np.ndarray
    if min(len(A), len(B)) < 2 * A.shape[1]:
        values = A @ B.T
        values *= 2 * gamma
        values -= gamma * lengths[0][:, None]
        values -= gamma * lengths[1]
    else:  # two extra columns put the squared norms into the product, saving those passes
        left = np.column_stack([A, lengths[0], np.ones(len(A))])
        values = left @ (gamma * np.column_stack([2 * B, -np.ones(len(B)), -lengths[1]])).T
    # Rounding can leave a large positive exponent for two equal rows far from 0.
    np.minimum(values, 0, out=values)
    return np.exp(values, out=values)


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """The matrix that turns kernel values against landmarks into features (Nyström's method).

    ``gram`` is the landmarks' own kernel matrix; its directions at the floor are left out.
    """
    eigenvalues, eigenvectors = floored_eigh(gram)
    kept = eigenvalues > 2 * EIGENVALUE_FLOOR * eigenvalues[0]
    root: np.ndarray = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
    return root
