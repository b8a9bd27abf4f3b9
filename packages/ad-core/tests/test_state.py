import json

import numpy as np
import pandas as pd
import pytest
from example_detectors import Plain
from numpy.testing import assert_array_equal

import ad_core
from ad_core.testing import ConformanceError, run_check


@pytest.fixture
def state(register, X):
    register("my-plugin", "mine")
    return Plain(contamination=0.1).fit(pd.DataFrame(X, columns=list("abcd"))).export_state()


def test_state_survives_json(state, X):
    text = json.dumps(state, default=lambda array: {"array": array.tolist()})
    read = json.loads(text, object_hook=lambda d: np.array(d["array"]) if "array" in d else d)
    restored = ad_core.restore(read)
    assert_array_equal(restored.is_anomaly(X), Plain(contamination=0.1).fit(X).is_anomaly(X))
    with pytest.raises(ValueError, match="another order"):
        restored.anomaly_score(pd.DataFrame(X, columns=list("abdc")))


def test_a_restored_detector_shares_no_memory_with_its_state(state, X):
    restored = ad_core.restore(state)
    before = restored.anomaly_score(X)
    state["fit"]["mean"] += 5
    restored.export_state()["fit"]["mean"] += 5
    assert_array_equal(restored.anomaly_score(X), before)


def test_detectors_nest_as_parameters_and_as_parts_of_the_fit(register, X):
    register("my-plugin", "mine")

    class Wrapper(ad_core.UnsupervisedDetector):
        def __init__(self, inner=None):
            self.inner = inner

        def _fit(self, X):
            self.members_ = [Plain(**self.inner.get_params()).fit(X)]

        def _score(self, X):
            return self.members_[0].anomaly_score(X)

    fitted = Wrapper(Plain(contamination=0.3)).fit(X)
    state = fitted.export_state()
    assert state["fit"]["members"][0]["detector"] == state["params"]["inner"]["detector"] == "mine"
    restored = Wrapper.from_state(state)
    assert restored.inner.contamination == 0.3
    assert_array_equal(restored.anomaly_score(X), fitted.anomaly_score(X))
    with pytest.raises(ValueError, match="not registered"):
        ad_core.restore(state)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "upgrade"),
        ({"version": 0}, "cannot read its state version 0"),
        ({"detector": "os:system"}, "no detector is called"),
        ({"fit": {"mean": 1}}, "lacks n_features_in"),
        ({"params": {"depth": 1}}, "do not suit"),
        ({"extra": 1}, "not a detector's state"),
    ],
)
def test_bad_states(state, change, complaint):
    with pytest.raises(ValueError, match=complaint) as caught:
        ad_core.restore({**state, **change})
    special = {"upgrade": ad_core.NewerStateError, "no detector is called": ad_core.RegistryError}
    assert caught.type is special.get(complaint, ad_core.StateError)


def test_a_state_cannot_set_private_attributes(state):
    state["fit"]["__class_"] = dict
    with pytest.raises(ValueError, match="damaged"):
        ad_core.restore(state)


def test_an_older_version_is_migrated(state, X):
    class Later(Plain):
        state_version = 2

        def _score(self, X):
            return np.linalg.norm((X - self.centre_) @ self.basis_, axis=1)

        @classmethod
        def _migrate_state(cls, state):
            return {**state, "fit": {**state["fit"], "centre": state["fit"]["mean"]}}

    later = Later.from_state({**state, "detector": None})
    assert_array_equal(later.anomaly_score(X), ad_core.restore(state).anomaly_score(X))


@pytest.fixture
def promised(install):
    """Registers Plain with the promise that it does not read its training scores."""
    install(
        "lean-plugin",
        "@hookimpl\ndef ad_detectors():\n"
        "    yield DetectorSpec('lean', 'unsupervised', '', 'example_detectors:Plain',\n"
        "                       needs_train_scores=False)\n",
    )


def test_a_state_without_training_scores_scores_and_explains_the_same(promised, X):
    fitted = Plain().fit(X)
    fitted.parts_ = [Plain().fit(X)]
    state = fitted.export_state(train_scores=False)
    assert "train_scores" not in {*state["fit"], *state["fit"]["parts"][0]["fit"]}
    assert len(fitted.train_scores_) == len(fitted.export_state()["fit"]["train_scores"]) == len(X)
    restored = ad_core.restore(ad_core.restore(state).export_state())
    assert_array_equal(restored.decision_function(X), fitted.decision_function(X))
    assert_array_equal(restored.explain(X), fitted.explain(X))


def test_the_promise_covers_neither_a_subclass_nor_its_parts(promised, X):
    class ByRank(Plain):
        def _fit(self, X):
            self.part_ = Plain().fit(X)

        def _score(self, X):
            return np.sort(self.part_.train_scores_).searchsorted(self.part_.anomaly_score(X))

    fitted = ByRank().fit(X)
    restored = ByRank.from_state(fitted.export_state(train_scores=False))
    assert_array_equal(restored.anomaly_score(X), restored.train_scores_)


def test_a_detector_that_promises_nothing_keeps_and_requires_its_training_scores(state):
    kept = ad_core.restore(state).export_state(train_scores=False)
    assert_array_equal(kept["fit"].pop("train_scores"), state["fit"]["train_scores"])
    with pytest.raises(ad_core.StateError, match="lacks train_scores"):
        ad_core.restore(kept)


def test_the_conformance_check_catches_a_false_promise(promised, monkeypatch):
    monkeypatch.setattr(Plain, "_explain", lambda self, X: X * self.train_scores_.max())
    with pytest.raises(ConformanceError, match="leaving out the training scores loses"):
        run_check(Plain(), "saved_state")
