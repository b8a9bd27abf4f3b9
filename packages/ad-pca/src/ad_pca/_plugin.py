"""The entry point: names the detectors without importing them."""

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, summary, class_name in (
        ("pca", "Error of rebuilding a row from principal components", "PCAReconstruction"),
        ("kernel-pca", "Reconstruction error for curved structure", "KernelPCAReconstruction"),
        ("mahalanobis", "Distance from the centre, allowing for correlations", "Mahalanobis"),
    ):
        yield DetectorSpec(
            name, "unsupervised", summary, f"ad_pca:{class_name}", needs_train_scores=False
        )
