"""The five kernels, all as functions of dot products."""

from __future__ import annotations

import numpy as np

from ad_core.numerics import rbf_kernel

KERNELS = ("rbf", "linear", "poly", "sigmoid", "cosine")
# scikit-learn's defaults, which the 2018 script relied on.
_DEGREE = 3
_COEF0 = 1.0


def kernel_matrix(name: str, gamma: float, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The kernel's value for each row of ``A`` with each row of ``B``."""
    if name == "rbf":
        return rbf_kernel(A, B, gamma)
    if name == "cosine":
        values: np.ndarray = _unit_rows(A) @ _unit_rows(B).T
    elif name == "linear":
        values = A @ B.T
    else:
        values = A @ (gamma * B).T
        values += _COEF0
        if name == "sigmoid":
            return np.tanh(values, out=values)
        values *= values ** (_DEGREE - 1)  # numpy squares quickly, but cubes through pow()
    return values


def _unit_rows(A: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(A, axis=1, keepdims=True)
    unit: np.ndarray = A / np.where(norms > 0, norms, 1)
    return unit
