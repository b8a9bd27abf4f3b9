import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import ad_core
from ad_adoa import ADOA
from ad_core.testing import check_names, run_check

CLUSTERINGS = ["kmeans", "spectral", "birch", "dbscan"]


@pytest.mark.parametrize("check", check_names("labelled"))
@pytest.mark.parametrize("name", ["adoa", "kadoa"])
def test_conformance(name, check):
    run_check(ad_core.create(name), check)


@pytest.mark.parametrize("clustering", CLUSTERINGS)
def test_each_clustering_tells_the_two_kinds_apart(clustering, two_kinds):
    X, y, _ = two_kinds
    labels = ADOA(clustering=clustering, random_state=0).fit(X, y).cluster_labels_
    assert labels.tolist() == [labels[0], 1 - labels[0]] * 6


def test_repeated_known_rows_form_their_own_clusters(two_kinds):
    X, y, _ = two_kinds
    X[:12] = X[np.arange(12) % 3]
    assert len(ADOA(random_state=0).fit(X, y).cluster_centres_) == 3


@pytest.mark.parametrize("per_cluster", [False, True])
@pytest.mark.parametrize("classifier", ["svm", RandomForestClassifier(20)], ids=["svm", "forest"])
def test_both_forms_find_both_kinds_and_survive_a_restore(classifier, per_cluster, two_kinds):
    X, y, truth = two_kinds
    detector = ADOA(classifier, class_per_cluster=per_cluster, random_state=0).fit(X, y)
    restored = ad_core.restore(detector.export_state())
    assert roc_auc_score(truth, restored.anomaly_score(X + 0.01)) > 0.98
    assert truth[detector.potential_anomalies_].all()
    assert not truth[detector.reliable_normals_].any()


def test_a_class_per_cluster_lets_a_linear_classifier_see_opposite_sides(two_kinds):
    X, y, truth = two_kinds
    binary, per_cluster = (
        roc_auc_score(
            truth, ADOA("logistic", random_state=0, class_per_cluster=form).fit(X, y).train_scores_
        )
        for form in (False, True)
    )
    assert binary < 0.9
    assert per_cluster > 0.99


def test_any_unsupervised_detector_can_be_the_scorer(two_kinds):
    X, y, _ = two_kinds
    expected = ad_core.create("mahalanobis").fit(X).train_scores_
    for scorer in ("mahalanobis", ad_core.create("mahalanobis")):
        detector = ADOA(scorer=scorer, random_state=0).fit(X, y)
        np.testing.assert_allclose(detector.scorer_.train_scores_, expected)
    assert not hasattr(scorer, "train_scores_")


def test_a_far_new_row_is_flagged_whatever_the_classifier_makes_of_it():
    X = np.random.RandomState(0).normal(size=(400, 2))
    X[:20] += 6
    detector = ADOA("logistic", random_state=0).fit(X, np.arange(400) < 10)
    assert detector.is_anomaly([[-1e4, -1e4], [-1, -1]]).tolist() == [True, False]


def test_many_known_anomalies_are_all_clustered_but_thinned_for_the_classifier():
    X = np.random.RandomState(0).normal(size=(4000, 2))
    X[:700, 0] += 9
    X[700:1400, 0] -= 9
    detector = ADOA(n_clusters=2, max_samples=50, random_state=0).fit(X, np.arange(4000) < 1400)
    assert np.bincount(detector.cluster_labels_).tolist() == [700, 700]
    assert len(detector.classifier_["support_vectors"]) <= 150


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"scorer": "adoa"}, "scorer must be an unsupervised"),
        ({"scorer": "nothing"}, "scorer must be an unsupervised"),
        ({"classifier": KNeighborsClassifier()}, "sample_weight"),
        ({"alpha": 0.2, "beta": 0.3}, "beta must be below alpha"),
        ({"clustering": "dbscan", "n_clusters": 2}, "n_clusters"),
    ],
)
def test_bad_parameters_are_named(params, cause, two_kinds):
    with pytest.raises(ValueError, match=cause):
        ADOA(**params).fit(*two_kinds[:2])


@pytest.mark.parametrize(("label", "cause"), [(0, "no known anomaly"), (1, "unlabelled")])
def test_labels_of_one_kind_are_refused(label, cause):
    with pytest.raises(ValueError, match=cause):
        ADOA().fit(np.eye(5), np.full(5, label))


@pytest.mark.parametrize("clustering", CLUSTERINGS)
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_small_table_gets_finite_scores(clustering, data):
    shape = data.draw(st.tuples(st.integers(2, 12), st.integers(1, 4)))
    X = data.draw(arrays(float, shape, elements=st.sampled_from([0, 1, 2, -3.5, 1e-8, 1e12])))
    y = np.arange(len(X)) < data.draw(st.integers(1, len(X) - 1))
    per_cluster = data.draw(st.booleans())
    detector = ADOA(clustering=clustering, class_per_cluster=per_cluster, random_state=0).fit(X, y)
    assert np.isfinite(detector.train_scores_).all()
    assert not set(detector.potential_anomalies_) & set(detector.reliable_normals_)


def test_a_clash_between_other_plugins_does_not_stop_a_fit(monkeypatch):
    def clash():
        raise ad_core.RegistryError("detector 'x' is registered by both a and b")

    monkeypatch.setattr(ad_core, "list_detectors", clash)
    X = np.random.RandomState(0).normal(size=(100, 2))
    assert len(ADOA().fit(X, np.arange(100) < 3).train_scores_) == 100
