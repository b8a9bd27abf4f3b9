import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from pyod.models.mad import MAD
from sklearn.cluster import KMeans

import ad_core
import ad_pyod
from ad_core.testing import check_detector, run_check

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = [spec.name[5:] for spec in ad_core.list_detectors() if spec.distribution == "ad-pyod"]
# The whole suite takes these from 4 to 30 seconds each. Run it after upgrading PyOD.
SLOW = ["ABOD", "COF", "IForest", "INNE", "KPCA", "LMDD", "MCD", "QMCD", "ROD", "SOD", "SOS"]


def pyod_class(name):
    return getattr(importlib.import_module(f"pyod.models.{name.lower()}"), name)


def table(n_rows, seed=0):
    X = np.random.RandomState(seed).standard_normal((n_rows, 3))
    X[:3] += 15  # PyOD's CBLOF needs a small cluster
    return X


def test_listing_does_not_import_pyod():
    code = (
        "import sys, ad_core;"
        "assert 'pyod.IForest' in [spec.name for spec in ad_core.list_detectors()];"
        "assert not {'pyod', 'numpy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", NAMES)
def test_scores_and_parameters_are_pyods(name):
    X, new, model_class = table(60), table(40, seed=1), pyod_class(name)
    defaults = {
        key: parameter.default
        for key, parameter in inspect.signature(model_class).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    ours = ad_core.create(f"pyod.{name}")
    assert ours.get_params().items() >= {**defaults, "contamination": "auto"}.items()

    if "random_state" in ours.get_params():
        ours.set_params(random_state=0)
    ours.fit(X)
    np.random.seed(0)  # noqa: NPY002  (for a model that has no seed of its own)
    theirs = model_class(**{key: 0 for key in defaults if key == "random_state"}).fit(X)
    np.testing.assert_allclose(ours.train_scores_, np.ravel(theirs.decision_scores_), atol=1e-12)
    expected = np.ravel(theirs.decision_function(new))
    np.testing.assert_allclose(ours.anomaly_score(new), expected, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SLOW])
def test_conformance(name):
    check_detector(f"pyod.{name}")


@pytest.mark.parametrize("name", ["ABOD", "IForest", "KPCA", "MCD", "QMCD"])
@pytest.mark.parametrize("check", ["bad_input", "constant_column", "tied_rows"])
def test_some_checks_of_the_slow_models(name, check):
    run_check(ad_core.create(f"pyod.{name}"), check)


def test_rounding_decides_the_one_unsteady_check():
    assert ad_pyod.KPCA.unsteady_checks == ("tied_rows",)
    tied = np.r_[np.zeros((85, 3)), np.ones((15, 3))]
    assert np.abs(ad_pyod.KPCA().fit(tied).train_scores_).max() < 1e-12


def test_a_large_batch_reaches_pyod_whole():
    X, new = table(100), table(9000, seed=1)
    expected = pyod_class("ECOD")().fit(X).decision_function(new)
    np.testing.assert_allclose(ad_pyod.ECOD().fit(X).anomaly_score(new), expected)


def test_parameters_and_a_share_reach_pyod():
    X = table(100)
    ours = ad_pyod.IForest(n_estimators=7, contamination=0.2, random_state=1).fit(X)
    theirs = pyod_class("IForest")(n_estimators=7, contamination=0.2, random_state=1).fit(X)
    np.testing.assert_allclose(ours.train_scores_, theirs.decision_scores_)
    np.testing.assert_array_equal(ours.is_anomaly(X), theirs.labels_)


def test_an_unknown_parameter_or_model_is_named():
    with pytest.raises(TypeError, match="neighbours"):
        ad_pyod.KNN(neighbours=3)
    with pytest.raises(AttributeError, match="Nothing"):
        _ = ad_pyod.Nothing


def test_fitting_leaves_the_users_objects_alone():
    clustering, model = KMeans(3, n_init=1), MAD()
    ad_pyod.CBLOF(clustering_estimator=clustering).fit(table(100))
    ad_pyod.PyODDetector(model).fit(table(100)[:, :1])
    assert not hasattr(clustering, "labels_")
    assert not hasattr(model, "decision_scores_")


def test_a_seeded_fit_leaves_the_global_generator_alone():
    np.random.seed(5)  # noqa: NPY002
    ad_pyod.LODA(random_state=0).fit(table(50))
    assert np.random.rand() == np.random.RandomState(5).rand()  # noqa: NPY002


def test_any_other_model_can_be_wrapped():
    column = table(100)[:, :1]
    detector = ad_pyod.PyODDetector(MAD()).fit(column)
    np.testing.assert_allclose(detector.train_scores_, MAD().fit(column).decision_scores_)
    assert detector.is_anomaly(column)[:3].all()
    with pytest.raises(ValueError, match="must be a PyOD detector"):
        ad_pyod.PyODDetector(KMeans()).fit(column)
