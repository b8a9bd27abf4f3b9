"""KADOA: Ma Xiao's own experimental variation of ADOA (2018), which was not peer reviewed.

A re-creation from the method's description, not the author's file.

Faults kept: all of ADOA's, and kernel PCA's O(d n^3) time and O(n^2) memory.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .adoa import ADOA
from .kernel_pca import kernel_pca_scores


class KADOA(ADOA):
    def __init__(self, *args: Any, kernel: str = "rbf", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.kernel = kernel

    def isolation_scores(self) -> np.ndarray:
        return kernel_pca_scores(self.Z, kernel=self.kernel)
