import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from ad_core import numerics
from ad_core.classifiers import (
    ClassifierDetector,
    check_classifier,
    fit_classifier,
    margins,
    seeded_clone,
    stand_apart,
    thin,
)


@pytest.fixture
def task():
    """Rows of a normal class and two kinds of anomaly, with weights of which some are 0."""
    random = np.random.RandomState(0)
    labels = random.choice([0, 0, 1, 2], 200)
    Z = random.normal(size=(200, 3)) + 4 * np.eye(3)[labels]
    return Z, labels, random.choice([0, 0.5, 2], 200)


def test_logistic_arrays_give_scikit_learns_log_odds(task):
    Z, labels, weights = task
    expected = LogisticRegression(solver="lbfgs", tol=1e-8).fit(Z, labels > 0, weights)
    model = fit_classifier("logistic", Z, labels > 0, weights)
    np.testing.assert_allclose(margins(model, Z), expected.decision_function(Z), atol=1e-4)


@pytest.mark.parametrize("heaviest", [1e-6, 1, 1e6])
@pytest.mark.parametrize("shape", [(40, 1), (100, 250), (400, 210), (17_000, 3)], ids=str)
def test_the_logistic_fit_is_the_optimum_even_where_the_classes_separate(shape, heaviest):
    random = np.random.RandomState(0)
    Z, positive = random.standard_t(3, shape), np.arange(shape[0]) < 10
    Z[positive] += 8
    Z[:, -1] = Z[:, 0]
    weights = heaviest * random.randint(1, 5, len(Z)) / 4
    model = fit_classifier("logistic", Z, positive, weights)
    peer = LogisticRegression(solver="lbfgs", tol=1e-10, max_iter=5000).fit(Z, positive, weights)

    def loss(coefficients, log_odds):
        errors = np.logaddexp(0, np.where(positive, -log_odds, log_odds))
        return weights @ errors + np.sum(coefficients**2) / 2

    least = loss(peer.coef_, peer.decision_function(Z))
    assert loss(model["coefficients"], margins(model, Z)) <= least * (1 + 1e-9)


def test_svm_arrays_give_scikit_learns_margins_against_the_normal_class(task):
    Z, labels, weights = task
    used = weights > 0
    svm = SVC(gamma=1 / 3, tol=1e-6, decision_function_shape="ovo")
    pairs = svm.fit(Z[used], labels[used], weights[used]).decision_function(Z)
    model = fit_classifier("svm", Z, labels, weights)
    np.testing.assert_allclose(margins(model, Z), -pairs[:, :2].min(axis=1), atol=1e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "classifier",
    ["logistic", SVC(gamma="auto", decision_function_shape="ovo"), RandomForestClassifier(10)],
    ids=["named", "margins", "probabilities"],
)
def test_every_kind_of_anomaly_gets_a_positive_finite_margin(task, classifier, n_classes):
    Z, labels, weights = task
    classes = np.minimum(labels, n_classes - 1)
    model = fit_classifier(classifier, Z, classes, weights, np.random.RandomState(0))
    found = margins(model, 4 * np.eye(3))
    assert np.isfinite(found).all()
    assert (found > 0).tolist() == [False, True, True]


@pytest.mark.parametrize("classifier", ["svm", "logistic", SVC(gamma="auto")])
def test_rounding_in_the_weights_does_not_reach_the_scores(task, classifier):
    Z, labels, _ = task
    random = np.random.RandomState(1)
    weights = random.uniform(0.1, 1, len(Z))
    first, second = (
        margins(fit_classifier(classifier, Z, labels, given), Z)
        for given in (weights, weights * random.normal(1, 1e-14, len(Z)))
    )
    np.testing.assert_array_equal(first, second)


def test_a_users_estimator_is_seeded_only_where_it_has_no_seed():
    unseeded, random = RandomForestClassifier(), np.random.RandomState(0)
    assert isinstance(seeded_clone(unseeded, random).random_state, int)
    assert unseeded.random_state is None
    assert seeded_clone(RandomForestClassifier(random_state=7), random).random_state == 7


@pytest.mark.parametrize(
    ("classifier", "needs", "cause"),
    [
        ("forest", {}, "'logistic', 'svm' or an instance"),
        (SVC, {}, "an instance"),
        (KNeighborsClassifier(), {}, "sample_weight"),
        (SVC(), {"probable": True}, "predict_proba"),
    ],
)
def test_an_unsuitable_classifier_is_refused(classifier, needs, cause):
    with pytest.raises(ValueError, match=cause):
        check_classifier(classifier, **needs)


def test_thinning_keeps_each_groups_total():
    groups = [np.arange(3), np.arange(0), np.arange(3, 1000)]
    rows, stands_for = thin(groups, 10, np.random.RandomState(0))
    assert len(set(rows)) == 13
    assert (stands_for[rows < 3].sum(), stands_for[rows >= 3].sum()) == pytest.approx((3, 997))


def test_random_rows_seldom_stand_apart_and_moved_ones_do():
    random, known = np.random.RandomState(0), np.arange(300) < 10
    tables = random.exponential(size=(100, 300, 5))
    assert sum(stand_apart(X, known) for X in tables) <= 6
    tables[:, :10, 2] += 2
    assert all(stand_apart(X, known) for X in tables)


class Balanced(ClassifierDetector):
    def _fit(self, X, known):
        self.mean_, self.scale_ = numerics.mean_and_scale(X)
        weights = np.where(known, 1, known.mean())
        self.classifier_ = fit_classifier("logistic", self._standardise(X), known, weights)


def test_the_classifiers_border_is_used_only_if_the_known_rows_show_a_pattern():
    tables, y = np.random.RandomState(0).normal(size=(20, 2000, 4)), np.arange(2000) < 10
    on_noise = [Balanced().fit(X, y) for X in tables]
    assert all(np.mean(fit.train_scores_ > 0) > 0.1 for fit in on_noise)
    assert sum(np.mean(fit.train_scores_ > fit.threshold_) > 0.01 for fit in on_noise) <= 2
    X = tables[0]
    X[:600] += 10
    assert Balanced().fit(X, y).is_anomaly(X).mean() == pytest.approx(0.3, abs=0.01)
