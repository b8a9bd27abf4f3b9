from sklearn.neighbors import KernelDensity

import ad_core
from ad_core import numerics, params


class Density(ad_core.UnsupervisedDetector):
    """Finds rows in sparse places. It fails on many columns, where every place is sparse."""

    waived_checks = {"broken_correlation": "a round kernel finds a line's ends just as sparse"}

    def __init__(self, bandwidth=0.5, contamination="auto", n_jobs=-1):
        self.bandwidth = bandwidth
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _check_parameters(self):
        params.check_number("bandwidth", self.bandwidth, above=0)

    def _fit(self, X):
        self.mean_, self.scale_ = numerics.mean_and_scale(X)
        self.density_ = KernelDensity(bandwidth=self.bandwidth).fit(self._standardised(X))

    def _score(self, X):
        return -self.density_.score_samples(self._standardised(X))

    def _standardised(self, X):
        return numerics.standardise(X, self.mean_, self.scale_)


@ad_core.hookimpl
def ad_detectors():
    yield ad_core.DetectorSpec(
        name="density",
        kind="unsupervised",
        summary="Minus the log of a kernel density",
        import_path="ad_density:Density",
    )
