"""Linear and kernel PCA anomaly detectors."""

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
