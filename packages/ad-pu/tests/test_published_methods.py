import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

import ad_core
from ad_classic.trees import CompleteTrees
from ad_pu import (
    BiasedSVM,
    ElkanNoto,
    PUBagging,
    Spy,
    WeightedLogistic,
    lee_liu_scorer,
    ranking_scorer,
)
from ad_pu._bagging import _as_complete_trees
from historical import pu_biased_svm, pu_spy, pu_weighted_logistic


def split(X, y):
    return scale(X)[y == 1], scale(X)[y == 0]


def logistic():
    return LogisticRegression(solver="lbfgs", tol=1e-8)


def test_weighted_logistic_gives_what_the_script_meant_to(planted):
    X, y, _ = planted(shift=2)
    expected = pu_weighted_logistic.weighted_logistic_probabilities(*split(X, y))
    ours = WeightedLogistic().fit(X, y).predict_proba(X[y == 0])[:, 1]
    np.testing.assert_allclose(ours, expected, atol=2e-3)
    with pytest.raises(NameError):
        pu_weighted_logistic.run_script(*split(X, y))


def test_biased_svm_matches_the_script(planted):
    X, y, _ = planted(shift=2)
    expected = pu_biased_svm.biased_svm_margins(*split(X, y), 20, 0.3)
    ours = BiasedSVM(positive_cost=20, negative_cost=0.3).fit(X, y).train_scores_[y == 0]
    np.testing.assert_allclose(ours, expected, atol=1e-2)


def test_a_thinned_svm_stays_close_to_the_whole_one(planted):
    X, y, _ = planted(3000, anomalies=100, known=30)
    whole = BiasedSVM(max_samples=None).fit(X, y)
    thinned = BiasedSVM(max_samples=500, random_state=0).fit(X, y)
    assert len(thinned.classifier_["support_vectors"]) <= 530
    assert np.mean(whole.is_anomaly(X) == thinned.is_anomaly(X)) > 0.99


def test_spy_matches_the_script_given_the_same_spies(planted):
    X, y, _ = planted(anomalies=100, known=40, shift=2)
    ours = Spy(noise=0, positive_cost=3, negative_cost=0.5, random_state=0).fit(X, y)
    assert len(ours.spies_) == len(pu_spy.draw_spies(40))
    negatives = pu_spy.reliable_negatives(*split(X, y), ours.spies_, logistic())
    np.testing.assert_array_equal(ours.reliable_negatives_, 40 + negatives)
    expected = pu_spy.spy_probabilities(*split(X, y), ours.spies_, logistic(), logistic(), 3, 0.5)
    np.testing.assert_allclose(ours.predict_proba(X[y == 0])[:, 1], expected, atol=1e-4)


def test_the_spy_script_fails_with_under_seven_positives(planted):
    X, y, _ = planted(known=6)
    with pytest.raises(ValueError, match="0 sample"):
        pu_spy.reliable_negatives(*split(X, y), pu_spy.draw_spies(6), logistic())


def test_one_odd_spy_empties_the_scripts_negatives_but_not_ours(planted):
    X, y, _ = planted(anomalies=120, known=60)
    spies = Spy(random_state=0).fit(X, y).spies_
    X[spies[0], :2] = -9
    assert len(pu_spy.reliable_negatives(*split(X, y), spies, logistic())) == 0
    assert len(Spy(random_state=0).fit(X, y).reliable_negatives_) > 800
    assert len(Spy(noise=0, random_state=0).fit(X, y).reliable_negatives_) >= 94


def test_bagged_arrays_vote_as_scikit_learns_trees_do(planted):
    X, _, truth = planted(400, anomalies=150, shift=0.5)
    X = X.astype(np.float32)
    trees = [DecisionTreeClassifier(max_depth=depth).fit(X[::2], truth[::2]) for depth in (1, 4, 9)]
    expected = np.column_stack([tree.predict_proba(X)[:, 1] for tree in trees])
    total = CompleteTrees(**_as_complete_trees(trees)).total(X)
    np.testing.assert_allclose(total, np.sum(expected, axis=1))


@pytest.mark.parametrize("known", [50, 150])
def test_elkan_noto_recovers_the_label_frequency_and_the_share(planted, known):
    X, y, truth = planted(3000, anomalies=300, known=known, shift=10)
    detector = ElkanNoto(max_samples=1500, random_state=0).fit(X, y)
    assert detector.label_frequency_ == pytest.approx(known / 300, rel=0.2)
    assert detector.anomaly_share_ == pytest.approx(truth[y == 0].mean(), rel=0.3)
    assert detector.predict_proba(3 * X).max() == 1


@pytest.mark.parametrize(
    "detector",
    [
        Spy("svm"),
        Spy(RandomForestClassifier(20, min_samples_leaf=20)),
        ElkanNoto(RandomForestClassifier(20, min_samples_leaf=20)),
        PUBagging("svm", n_estimators=5),
        PUBagging("logistic", n_estimators=5),
        PUBagging(KNeighborsClassifier(3), n_estimators=5),
    ],
)
def test_other_classifiers_work_and_survive_a_restore(detector, planted):
    X, y, truth = planted(400, known=25)
    detector.set_params(random_state=0).fit(X, y)
    assert roc_auc_score(truth, detector.train_scores_) > 0.95
    assert hasattr(detector, "predict_proba") == (detector.classifier != "svm")
    restored = ad_core.restore(detector.export_state())
    np.testing.assert_allclose(restored.anomaly_score(X), detector.train_scores_)


@pytest.mark.filterwarnings("ignore:The default of the `iid` parameter")
@pytest.mark.parametrize("scorer", [lee_liu_scorer, ranking_scorer])
def test_a_search_without_negatives_rejects_a_useless_kernel(scorer, planted):
    X, y, _ = planted(600, known=24)
    grid = {"gamma": [1e4, 0.25]}
    search = GridSearchCV(BiasedSVM(), grid, scoring=scorer, cv=StratifiedKFold(3)).fit(X, y)
    assert search.best_params_ == {"gamma": 0.25}


def test_the_lee_liu_score_by_hand():
    class FlagsPositiveValues:
        def predict(self, X):
            return np.where(np.ravel(X) > 0, -1, 1)

    y = [1, 1, 0, 0, 0, 0, 0, 0]
    assert lee_liu_scorer(FlagsPositiveValues(), [1, 0, 1, 0, 0, 0, 0, 0], y) == 0.5**2 / 0.25
    assert lee_liu_scorer(FlagsPositiveValues(), np.zeros(8), y) == 0
    with pytest.raises(ValueError, match="StratifiedKFold"):
        lee_liu_scorer(FlagsPositiveValues(), np.zeros(8), np.zeros(8))
