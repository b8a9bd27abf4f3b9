import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from ad_adoa import ADOA, KADOA, select, total_scores
from historical import adoa, kadoa


def script_given(X, n_known, isolation, centres, **settings):
    script = adoa.ADOA(X[:n_known], X[n_known:], **{"classifier": None, **settings})
    script.isolation_scores, script.centres = lambda: isolation, lambda: centres
    return script


def assert_same_choice(script, potential, normal, weights):
    rows, labels, expected = script.training_set()
    np.testing.assert_array_equal(potential, rows[labels == 1][script.n_known :])
    np.testing.assert_array_equal(normal, rows[labels == 0])
    np.testing.assert_allclose(weights[rows], expected, atol=1e-9)
    assert not np.delete(weights, rows).any()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10_000),
    n_known=st.integers(2, 12),
    lift=st.sampled_from([-0.3, 0, 1]),
    theta=st.sampled_from([0.3, 0.85, 1]),
    alpha=st.sampled_from([None, 0.3517, 0.9013]),
)
def test_the_same_scores_and_centres_give_the_same_rows_and_weights(
    seed, n_known, lift, theta, alpha
):
    random = np.random.RandomState(seed)
    X, centres = random.normal(size=(201, 3)), random.normal(size=(3, 3))
    known = np.arange(201) < n_known
    isolation = random.normal(size=201).round(1) + known * random.normal(lift, 0.1, 201)
    script = script_given(X, n_known, isolation, centres, theta=theta, alpha=alpha)
    chosen = select(total_scores(script.Z, isolation, centres, theta), known, alpha)
    assert_same_choice(script, *chosen[:3])


def test_the_detector_ends_with_the_scripts_probabilities(two_kinds):
    X, y, _ = two_kinds
    classifier = LogisticRegression(solver="lbfgs")
    ours = ADOA(classifier, random_state=0).fit(X, y)
    script = script_given(
        X, 12, ours.scorer_.train_scores_, ours.cluster_centres_, classifier=classifier
    )
    assert_same_choice(script, ours.potential_anomalies_, ours.reliable_normals_, ours.weights_)
    np.testing.assert_allclose(ours.predict_proba(X[12:])[:, 1], script.predict_proba(), atol=1e-6)


def test_the_default_classifier_is_an_rbf_svm(two_kinds):
    X, y, _ = two_kinds
    ours, given = (ADOA(svm, random_state=0).fit(X, y) for svm in ("svm", SVC(gamma="auto")))
    np.testing.assert_allclose(ours.train_scores_, given.train_scores_, atol=1e-2)


def test_kadoa_chooses_as_its_script_does_with_the_centres_intact(two_kinds):
    X, y = two_kinds[0][:200], two_kinds[1][:200]
    ours, script = KADOA(random_state=0).fit(X, y), kadoa.KADOA(X[:12], X[12:], None)
    script.centres = lambda: adoa.cluster_centres(script.Z[:12])
    assert_same_choice(script, ours.potential_anomalies_, ours.reliable_normals_, ours.weights_)


def test_only_the_script_scrambles_its_centres(two_kinds):
    X, y, _ = two_kinds
    assert (adoa.ADOA(X[:12], X[12:], None).centres()[:, :2].prod(axis=1) > 0).all()
    assert (ADOA(random_state=0).fit(X, y).cluster_centres_[:, :2].prod(axis=1) < 0).all()


def test_only_the_script_ignores_beta(two_kinds):
    X, y, _ = two_kinds
    with_beta, without = (adoa.ADOA(X[:12], X[12:], None, beta=beta) for beta in (0.02, None))
    np.testing.assert_array_equal(with_beta.training_set()[0], without.training_set()[0])
    ours = ADOA(beta=0.02, random_state=0).fit(X, y)
    np.testing.assert_array_equal(
        ours.reliable_normals_, np.flatnonzero(ours.total_scores_ <= 0.02)
    )


def test_only_the_script_runs_off_the_end_when_the_known_row_scores_lowest():
    X, totals = np.arange(10.0)[:, None], np.arange(10) / 9
    with pytest.raises(ValueError, match="Percentiles"):
        script_given(X, 1, totals, X[:1], theta=1).training_set()
    chosen = select(totals, np.arange(10) < 1)
    assert chosen.reliable_normals.tolist() == [1]
    assert chosen.potential_anomalies.tolist() == list(range(2, 10))


def test_the_script_crashes_with_under_eight_known_anomalies(two_kinds):
    X, _, _ = two_kinds
    with pytest.raises(ValueError, match="Number of labels"):
        adoa.ADOA(X[:7], X[7:], None).centres()
