"""Numerical steps that several detectors share. Everything returned is made of plain arrays."""

from ._distances import projections, quadratic_parts, squared_distances, squared_projections
from ._kernels import inverse_root, rbf_kernel
from ._moments import (
    MAX_COVARIANCE_COLUMNS,
    Moments,
    mean_and_scale,
    moments_in_units,
    standardise,
    standardised_moments,
    usable_scale,
)
from ._ranks import rank_normalise, rank_reference
from ._rows import (
    MIN_PARALLEL_CELLS,
    block_rows,
    centre,
    landmarks,
    largest,
    spread_sample,
    typical_row,
)
from ._whitening import (
    EIGENVALUE_FLOOR,
    RowSpan,
    ThinMatrix,
    floored_eigh,
    is_thin,
    matrix_from_state,
    matrix_to_state,
    thin_whitening,
    times,
    whitening,
)

__all__ = [
    "EIGENVALUE_FLOOR",
    "MAX_COVARIANCE_COLUMNS",
    "MIN_PARALLEL_CELLS",
    "Moments",
    "RowSpan",
    "ThinMatrix",
    "block_rows",
    "centre",
    "floored_eigh",
    "inverse_root",
    "is_thin",
    "landmarks",
    "largest",
    "matrix_from_state",
    "matrix_to_state",
    "mean_and_scale",
    "moments_in_units",
    "projections",
    "quadratic_parts",
    "rank_normalise",
    "rank_reference",
    "rbf_kernel",
    "spread_sample",
    "squared_distances",
    "squared_projections",
    "standardise",
    "standardised_moments",
    "thin_whitening",
    "times",
    "typical_row",
    "usable_scale",
    "whitening",
]
