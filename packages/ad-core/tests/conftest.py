"""Small, correct detectors of each kind, which the tests use as they are or break on purpose."""

import sys
from types import ModuleType

import numpy as np
import pytest

import ad_core
from ad_core import _registry, numerics


class Distance:
    def _learn(self, X):
        self.mean_, scale, covariance = numerics.standardised_moments(X)
        self.basis_ = numerics.whitening(covariance, len(X)) / scale[:, None]

    def _score(self, X):
        return np.linalg.norm((X - self.mean_) @ self.basis_, axis=1)


class Plain(Distance, ad_core.UnsupervisedDetector):
    def _fit(self, X):
        self._learn(X)


class Labelled(Distance, ad_core.LabelledDetector):
    def _fit(self, X, known):
        self._learn(X[~known])


class Series(Distance, ad_core.SeriesDetector):
    """The distance of each step, mixed with a little of the step before and the step after."""

    context = (1, 1)

    def _fit(self, X):
        self._learn(X)

    def _score(self, X):
        padded = np.pad(super()._score(X), 1, mode="edge")
        return padded[1:-1] + 0.1 * (padded[:-2] + padded[2:])


# pickle, the registry and the tests themselves find these classes through a module's name.
sys.modules["example_detectors"] = ModuleType("example_detectors")
for example in (Plain, Labelled, Series):
    example.__module__ = "example_detectors"
    setattr(sys.modules["example_detectors"], example.__name__, example)


@pytest.fixture
def X():
    return np.random.RandomState(0).standard_normal((300, 4))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a plugin with this source on the path, as an installed distribution would be."""

    def install_plugin(name, source):
        module = name.replace("-", "_")
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[ad]\n{name} = {module}\n")
        (tmp_path / f"{module}.py").write_text(
            "from ad_core import DetectorSpec, hookimpl\n" + source
        )
        monkeypatch.delitem(sys.modules, module, raising=False)
        monkeypatch.syspath_prepend(str(tmp_path))
        _registry._discover.cache_clear()

    yield install_plugin
    _registry._discover.cache_clear()


@pytest.fixture
def register(install):
    """Install a plugin that offers one detector."""

    def register_detector(plugin, name, path="example_detectors:Plain", kind="unsupervised"):
        install(
            plugin,
            "@hookimpl\ndef ad_detectors():\n"
            f"    yield DetectorSpec({name!r}, {kind!r}, 'A summary', {path!r})\n",
        )

    return register_detector
