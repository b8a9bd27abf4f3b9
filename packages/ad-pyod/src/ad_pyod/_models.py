"""Which of PyOD's models are offered by name. Nothing here imports PyOD."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

#: Those that need nothing but PyOD itself, and are fast enough for the conformance suite.
MODELS = {
    "ABOD": "variance of the angles to a row's neighbours",
    "CBLOF": "distance to the nearest large cluster",
    "CD": "Cook's distance",
    "COF": "connectivity-based outlier factor",
    "COPOD": "copula-based tail probabilities",
    "ECOD": "empirical tail probabilities",
    "GMM": "likelihood under a Gaussian mixture",
    "HBOS": "histograms of each column",
    "HDBSCAN": "hierarchical density-based clustering",
    "IForest": "Isolation Forest",
    "INNE": "isolation by nearest-neighbour ensembles",
    "KDE": "kernel density estimate",
    "KNN": "distance to the k-th nearest neighbour",
    "KPCA": "kernel PCA reconstruction",
    "LMDD": "linear method for deviation detection",
    "LODA": "histograms of random projections",
    "LOF": "local outlier factor",
    "MCD": "minimum covariance determinant",
    "OCSVM": "one-class SVM",
    "PCA": "weighted distances to the principal components",
    "QMCD": "quasi-Monte Carlo discrepancy",
    "ROD": "rotation-based outlier detection",
    "Sampling": "distance to a small random sample",
    "SOD": "subspace outlier detection",
    "SOS": "stochastic outlier selection",
}


def installed_models() -> list[str]:
    """The names in `MODELS` that the installed release of PyOD has."""
    package = find_spec("pyod")
    if package is None or package.origin is None:
        raise ImportError("ad-pyod needs PyOD: pip install pyod")
    folder = Path(package.origin).with_name("models")
    return [name for name in MODELS if (folder / f"{name.lower()}.py").exists()]
