"""Linear and kernel PCA anomaly detectors.

A column that was constant in training is given a thousandth of the narrowest other column's scale,
so a change in it stands out. Eigenvalues are floored at 1e-10 of the largest. With no more rows
than columns, a direction without variance says nothing, so `mahalanobis` and `robust-pcc` raise
that floor to the mean of the eigenvalues seen.
"""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._covariance import ellipsoid
    from ._diagnostics import EigenvalueDecrease, eigenvalue_decrease
    from ._kernel_pca import KernelPCAReconstruction
    from ._mahalanobis import Mahalanobis
    from ._pca import PCAReconstruction
else:
    __getattr__ = ad_core.lazy_exports(
        __name__,
        {
            "EigenvalueDecrease": "._diagnostics",
            "KernelPCAReconstruction": "._kernel_pca",
            "Mahalanobis": "._mahalanobis",
            "PCAReconstruction": "._pca",
            "eigenvalue_decrease": "._diagnostics",
            "ellipsoid": "._covariance",
        },
    )

__all__ = [
    "EigenvalueDecrease",
    "KernelPCAReconstruction",
    "Mahalanobis",
    "PCAReconstruction",
    "eigenvalue_decrease",
    "ellipsoid",
]
